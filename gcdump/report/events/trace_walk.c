/* One pass over a trace, in which each event comes with its name and layout. */
#include "gcdump/report/events/trace_walk.h"

#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/events/profiler_events.h"

/* The runtime provider's common events that nothing here writes or acts on, and so are only listed. */

#define CLR "ClrInstanceID:2"
#define WORKER_COUNTS "ActiveWorkerThreadCount:4 RetiredWorkerThreadCount:4 " CLR
#define METHOD(role) role "Namespace:s " role "Name:s " role "NameSignature:s "
#define INLINING METHOD("MethodBeingCompiled") METHOD("Inliner") METHOD("Inlinee")
#define TAIL_CALL METHOD("MethodBeingCompiled") METHOD("Caller") METHOD("Callee") "TailPrefix:4 "
#define ASSEMBLY_REQUEST                                                             \
    CLR " AssemblyName:s AssemblyPath:s RequestingAssembly:s AssemblyLoadContext:s " \
        "RequestingAssemblyLoadContext:s"

static const gcd_clr_layout LAYOUTS[] = {
    {4, "GCHeapStats",
     "GenerationSize0:8 TotalPromotedSize0:8 GenerationSize1:8 TotalPromotedSize1:8 GenerationSize2:8 "
     "TotalPromotedSize2:8 GenerationSize3:8 TotalPromotedSize3:8 FinalizationPromotedSize:8 "
     "FinalizationPromotedCount:8 PinnedObjectCount:4 SinkBlockCount:4 GCHandleCount:4 | " CLR
     " | GenerationSize4:8 TotalPromotedSize4:8"},
    {5, "GCCreateSegment", "Address:x Size:8 Type:4 | " CLR},
    {6, "GCFreeSegment", "Address:x | " CLR},
    {10, "GCAllocationTick",
     "AllocationAmount:4 AllocationKind:4 | " CLR
     " | AllocationAmount64:8 TypeID:p TypeName:s HeapIndex:4 | Address:p | ObjectSize:8"},
    {11, "GCCreateConcurrentThread", "| " CLR},
    {12, "GCTerminateConcurrentThread", "| " CLR},
    {13, "GCFinalizersEnd", "Count:4 | " CLR},
    {14, "GCFinalizersBegin", "| " CLR},
    {20, "GCSampledObjectAllocationHigh",
     "Address:p TypeID:p ObjectCountForTypeSample:4 TotalSizeForTypeSample:8 " CLR},
    {21, "GCBulkSurvivingObjectRanges", "Index:4 Count:4 " CLR},
    {22, "GCBulkMovedObjectRanges", "Index:4 Count:4 " CLR},
    {23, "GCGenerationRange", "Generation:1 RangeStart:p RangeUsedLength:8 RangeReservedLength:8 " CLR},
    {29, "FinalizeObject", "TypeID:p ObjectID:p " CLR},
    {30, "SetGCHandle", "HandleID:p ObjectID:p Kind:4 Generation:4 AppDomainID:x " CLR},
    {31, "DestroyGCHandle", "HandleID:p " CLR},
    {32, "GCSampledObjectAllocationLow",
     "Address:p TypeID:p ObjectCountForTypeSample:4 TotalSizeForTypeSample:8 " CLR},
    {33, "PinObjectAtGCTime", "HandleID:p ObjectID:p ObjectSize:8 TypeName:s " CLR},
    {35, "GCTriggered", "Reason:4 " CLR},
    {39, "GCDynamicEvent", "Name:s DataSize:4"},
    {50, "ThreadPoolWorkerThreadStart", WORKER_COUNTS},
    {51, "ThreadPoolWorkerThreadStop", WORKER_COUNTS},
    {54, "ThreadPoolWorkerThreadAdjustmentSample", "Throughput:d " CLR},
    {55, "ThreadPoolWorkerThreadAdjustmentAdjustment",
     "AverageThroughput:d NewWorkerThreadCount:4 Reason:4 " CLR},
    {56, "ThreadPoolWorkerThreadAdjustmentStats",
     "Duration:d Throughput:d ThreadWave:d ThroughputWave:d ThroughputErrorEstimate:d "
     "AverageThroughputErrorEstimate:d ThroughputRatio:d Confidence:d NewControlSetting:d "
     "NewThreadWaveMagnitude:2 " CLR},
    {57, "ThreadPoolWorkerThreadWait", WORKER_COUNTS},
    {58, "YieldProcessorMeasurement", CLR " NsPerYield:d EstablishedNsPerYield:d"},
    {59, "ThreadPoolMinMaxThreads",
     "MinWorkerThreads:2 MaxWorkerThreads:2 MinIOCompletionThreads:2 MaxIOCompletionThreads:2 " CLR},
    {70, "ThreadCreating", "ID:p " CLR},
    {71, "ThreadRunning", "ID:p " CLR},
    {72, "MethodDetails", "MethodID:x TypeID:x MethodToken:f TypeParameterCount:4 LoaderModuleID:x"},
    {73, "TypeLoadStart", "TypeLoadStartID:4 " CLR},
    {74, "TypeLoadStop", "TypeLoadStartID:4 " CLR " LoadLevel:2 TypeID:x TypeName:s"},
    {80, "ExceptionThrown",
     "| ExceptionType:s ExceptionMessage:s ExceptionEIP:p ExceptionHRESULT:f ExceptionFlags:2 " CLR},
    {81, "ContentionStart",
     "| ContentionFlags:1 " CLR " | LockID:p AssociatedObjectID:p LockOwnerThreadID:8"},
    {85, "ThreadCreated", "ManagedThreadID:x AppDomainID:x Flags:f ManagedThreadIndex:4 OSThreadID:4 " CLR},
    {86, "ThreadTerminated", "ManagedThreadID:x AppDomainID:x " CLR},
    {90, "ContentionLockCreated", "LockID:p AssociatedObjectID:p " CLR},
    {91, "ContentionStop", "ContentionFlags:1 " CLR " | DurationNs:d"},
    {151, "DomainModuleLoad",
     "ModuleID:x AssemblyID:x AppDomainID:x ModuleFlags:f Reserved1:4 ModuleILPath:s ModuleNativePath:s "
     "| " CLR},
    {154, "AssemblyLoad",
     "AssemblyID:x AppDomainID:x BindingID:x AssemblyFlags:f FullyQualifiedAssemblyName:s " CLR},
    {155, "AssemblyUnload",
     "AssemblyID:x AppDomainID:x BindingID:x AssemblyFlags:f FullyQualifiedAssemblyName:s " CLR},
    {156, "AppDomainLoad", "AppDomainID:x AppDomainFlags:f AppDomainName:s | AppDomainIndex:4 " CLR},
    {157, "AppDomainUnload", "AppDomainID:x AppDomainFlags:f AppDomainName:s | AppDomainIndex:4 " CLR},
    {159, "R2RGetEntryPoint",
     "MethodID:x MethodNamespace:s MethodName:s MethodSignature:s EntryPoint:x " CLR},
    {160, "R2RGetEntryPointStart", "MethodID:x " CLR},
    {185, "MethodJitInliningSucceeded", INLINING CLR},
    {188, "MethodJitTailCallSucceeded", TAIL_CALL "TailCallType:4 " CLR},
    {191, "MethodJitTailCallFailed", TAIL_CALL "FailReason:s " CLR},
    {192, "MethodJitInliningFailed", INLINING "FailAlways:4 FailReason:s " CLR},
    {200, "IncreaseMemoryPressure", "BytesAllocated:8 " CLR},
    {201, "DecreaseMemoryPressure", "BytesFreed:8 " CLR},
    {202, "GCMarkWithType", "HeapNum:4 " CLR " Type:4 Bytes:8"},
    {203, "GCJoin", "Heap:4 JoinTime:4 JoinType:4 " CLR " JoinID:4"},
    {204, "GCPerHeapHistory",
     CLR " FreeListAllocated:p FreeListRejected:p EndOfSegAllocated:p CondemnedAllocated:p PinnedAllocated:p "
         "PinnedAllocatedAdvance:p RunningFreeListEfficiency:4 CondemnReasons0:f CondemnReasons1:f "
         "CompactMechanisms:f ExpandMechanisms:f HeapIndex:4 ExtraGen0Commit:p Count:4"},
    {205, "GCGlobalHeapHistory",
     "FinalYoungestDesired:8 NumHeaps:4 CondemnedGeneration:4 Gen0ReductionCount:4 Reason:4 "
     "GlobalMechanisms:f | " CLR
     " | PauseMode:4 MemoryPressure:4 | CondemnReasons0:f CondemnReasons1:f | Count:4"},
    {250, "ExceptionCatchStart", "EntryEIP:x MethodID:x MethodName:s " CLR},
    {251, "ExceptionCatchStop", ""},
    {252, "ExceptionFinallyStart", "EntryEIP:x MethodID:x MethodName:s " CLR},
    {253, "ExceptionFinallyStop", ""},
    {254, "ExceptionFilterStart", "EntryEIP:x MethodID:x MethodName:s " CLR},
    {255, "ExceptionFilterStop", ""},
    {256, "ExceptionThrownStop", ""},
    {280, "TieredCompilationSettings", CLR " Flags:f"},
    {281, "TieredCompilationPause", CLR},
    {282, "TieredCompilationResume", CLR " NewMethodCount:4"},
    {283, "TieredCompilationBackgroundJitStart", CLR " PendingMethodCount:4"},
    {284, "TieredCompilationBackgroundJitStop", CLR " PendingMethodCount:4 JittedMethodCount:4"},
    {290, "AssemblyLoadStart", ASSEMBLY_REQUEST},
    {291, "AssemblyLoadStop",
     ASSEMBLY_REQUEST " Success:4 ResultAssemblyName:s ResultAssemblyPath:s Cached:4"},
    {292, "ResolutionAttempted",
     CLR " AssemblyName:s Stage:2 AssemblyLoadContext:s Result:2 ResultAssemblyName:s ResultAssemblyPath:s "
         "ErrorMessage:s"},
    {296, "KnownPathProbed", CLR " FilePath:s Source:2 Result:f"},
    {301, "WaitHandleWaitStart", "WaitSource:1 AssociatedObjectID:p " CLR},
    {302, "WaitHandleWaitStop", CLR},
    {303, "AllocationSampled",
     "AllocationKind:4 " CLR " TypeID:p TypeName:s Address:p ObjectSize:8 SampledByteOffset:8"},
};

const gcd_clr_layout *gcd_find_clr_layout(uint32_t event_id)
{
    for (size_t i = 0; i < EP_COUNT_OF(LAYOUTS); i++) {
        if (LAYOUTS[i].id == event_id)
            return &LAYOUTS[i];
    }
    return NULL;
}

static void list_double(ep_codec *payload, const char *name)
{
    uint64_t bits = ep_cursor_u64(&payload->in, name);
    double value;
    memcpy(&value, &bits, sizeof value);
    char text[32];
    (void)snprintf(text, sizeof text, "%g", value);
    ep_codec_report(payload, (ep_field){.name = name, .kind = EP_FIELD_TEXT, .text = ep_text_of(text)});
}

static void list_field(ep_codec *payload, const char *name, char type)
{
    uint64_t number = 0;
    ep_text text = {0};
    if (type == 's')
        ep_code_text(payload, name, &text);
    else if (type == 'd')
        list_double(payload, name);
    else if (type == 'p')
        ep_code_pointer(payload, name, &number);
    else if (type == 'x' || type == 'f')
        ep_code_uint(payload, name, EP_FIELD_HEX, &number, type == 'x' ? 8 : 4);
    else
        ep_code_uint(payload, name, EP_FIELD_NUMBER, &number, (size_t)(type - '0'));
}

/* Passes the payload's fields to its visitor. Their names last only for that call. */
static void list_clr_fields(const gcd_clr_layout *layout, ep_codec *payload)
{
    for (const char *word = layout->fields; *word && ep_codec_ok(payload); word += *word == ' ') {
        size_t length = strcspn(word, " ");
        if (*word == '|' && ep_cursor_left(&payload->in) == 0)
            return;
        if (*word != '|') {
            char name[64];
            (void)snprintf(name, sizeof name, "%.*s", (int)length - 2, word);
            list_field(payload, name, word[length - 1]);
        }
        word += length;
    }
    if (!ep_codec_ok(payload))
        payload->in.failed_field = layout->name; /* The field's own name is gone. */
}

/* One pass over a trace, in which each event comes with its name and layout. */

bool gcd_walk_open(gcd_trace_walk *walk, int fd, const gcd_event_filter *filter, ep_error *error)
{
    *walk = (gcd_trace_walk){.fd = fd, .filter = *filter, .reader = ep_trace_open(fd, error)};
    return walk->reader != NULL;
}

void gcd_walk_close(gcd_trace_walk *walk)
{
    if (walk->reader)
        ep_trace_close(walk->reader);
    free(walk->kinds);
    *walk = (gcd_trace_walk){.fd = -1};
}

static const ep_event_type *find_type(const ep_trace_metadata *metadata)
{
    static const struct {
        const ep_event_type *types;
        size_t count;
    } tables[] = {{ep_heap_events, EP_HEAP_EVENT_COUNT},
                  {ep_code_events, EP_CODE_EVENT_COUNT},
                  {ep_profiler_events, EP_PROFILER_EVENT_COUNT}};
    for (size_t table = 0; table < EP_COUNT_OF(tables); table++) {
        for (size_t i = 0; i < tables[table].count; i++) {
            const ep_event_type *type = &tables[table].types[i];
            if (type->id == metadata->event_id && strcmp(type->provider, metadata->provider) == 0)
                return type;
        }
    }
    return NULL;
}

const char *gcd_event_name(const gcd_event_kind *kind)
{
    if (kind->type)
        return kind->type->name;
    if (kind->layout)
        return kind->layout->name;
    return *kind->metadata->name ? kind->metadata->name : kind->fallback_name;
}

static bool matches_event(const gcd_event_kind *kind, const char *wanted)
{
    char *end = NULL;
    unsigned long id = strtoul(wanted, &end, 10);
    if (end != wanted && *end == '\0')
        return id == kind->metadata->event_id;
    return strcasestr(gcd_event_name(kind), wanted) != NULL;
}

static void identify(gcd_event_kind *kind, const ep_trace_metadata *metadata, const gcd_event_filter *filter)
{
    *kind = (gcd_event_kind){.metadata = metadata, .type = find_type(metadata)};
    if (!kind->type && strcmp(metadata->provider, EP_RUNTIME_PROVIDER) == 0)
        kind->layout = gcd_find_clr_layout(metadata->event_id);
    (void)snprintf(kind->fallback_name, sizeof kind->fallback_name, "Event%u", metadata->event_id);
    kind->wanted = (!filter->provider || strcasestr(metadata->provider, filter->provider)) &&
                   (!filter->event || matches_event(kind, filter->event));
}

const gcd_event_kind *gcd_walk_next(gcd_trace_walk *walk, ep_trace_event *event)
{
    ep_trace_step step = ep_trace_next(walk->reader, event, &walk->stop);
    walk->whole = step == EP_TRACE_END;
    if (step != EP_TRACE_EVENT)
        return NULL;
    size_t ordinal = event->metadata->ordinal;
    if (!ep_array_reserve(&walk->kinds, &walk->kind_capacity, ordinal + 1, sizeof *walk->kinds)) {
        (void)ep_fail_memory(&walk->stop, "the kinds of event");
        return NULL;
    }
    while (walk->kind_count <= ordinal)
        walk->kinds[walk->kind_count++] = (gcd_event_kind){0};
    gcd_event_kind *kind = &walk->kinds[ordinal];
    if (!kind->metadata)
        identify(kind, event->metadata, &walk->filter);
    return kind;
}

bool gcd_walk_check(const gcd_trace_walk *walk, ep_error *error)
{
    if (walk->whole || (walk->kind_count > 0 && walk->stop.status != EP_E_MEMORY))
        return true;
    return ep_fail(error, walk->stop.status, "%s", walk->stop.message);
}

void gcd_emit_trace_facts(gcd_emitter *emitter, const gcd_trace_walk *walk)
{
    const ep_trace_info *info = ep_trace_about(walk->reader);
    uint64_t lost = ep_trace_lost_events(walk->reader);
    gcd_emit_fact(emitter, "pid", "PID", GCD_NUMBER(info->pid));
    gcd_emit_fact(emitter, "format_version", NULL, GCD_NUMBER(info->version));
    gcd_emit_fact(emitter, "complete", NULL, GCD_BOOL(walk->whole && lost == 0));
    gcd_emit_fact(emitter, "lost_events", "Lost events", GCD_COUNT(lost));
}

double gcd_walk_seconds(const gcd_trace_walk *walk, uint64_t timestamp)
{
    const ep_trace_info *info = ep_trace_about(walk->reader);
    return ep_trace_seconds(info, info->start_ticks, timestamp);
}

bool gcd_walk_wants(const gcd_trace_walk *walk, const gcd_event_kind *kind, const ep_trace_event *event)
{
    const gcd_event_filter *filter = &walk->filter;
    if (!kind->wanted || (filter->by_thread && event->thread_id != filter->thread_id))
        return false;
    double ns = gcd_walk_seconds(walk, event->timestamp) * 1e9;
    return (filter->from_ns == 0 || ns >= (double)filter->from_ns) &&
           (filter->to_ns == 0 || ns <= (double)filter->to_ns);
}

void gcd_list_event_fields(const gcd_event_kind *kind, ep_codec *payload)
{
    ep_cursor whole = payload->in;
    if (kind->metadata->field_count > 0)
        (void)ep_trace_list_fields(kind->metadata, payload);
    else if (kind->type && kind->type->list_fields)
        kind->type->list_fields(payload);
    else if (kind->layout)
        list_clr_fields(kind->layout, payload);

    whole.position = payload->in.position;
    payload->in = whole;
    const uint8_t *rest = NULL;
    if (ep_cursor_left(&whole) > 0)
        ep_code_bytes(payload, "Undecoded", &rest, ep_cursor_left(&whole));
}
