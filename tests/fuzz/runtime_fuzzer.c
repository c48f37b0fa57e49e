/* The reader of CoreCLR's types, fields, statics and methods. See damage.h. */
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/namer.h"
#include "tests/fuzz/damage.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/names/snapshot.h"

static const char *name_everything(subject *it, uint64_t unused)
{
    (void)unused;
    size_t name_count;
    (void)exercise_runtime(&it->source, &name_count, NULL);
    return NULL;
}

/* The address's lowest bit takes the object's first reference away. */
static const char *name_one(subject *it, uint64_t address)
{
    gcd_open_namer open;
    gcd_clr *clr = reopen_runtime(it);
    check(gcd_clr_namer_open(clr, NULL, &open, NULL));
    (void)name_object(clr, &open.namer, address & ~UINT64_C(1), address & 1);
    gcd_namer_close(&open);
    return NULL;
}

/* One object of each type that a static holds. */
static void add_questions(subject *it)
{
    gcd_clr_static *statics;
    size_t count;
    ep_id_map types = {0};
    check(gcd_clr_statics(it->found, &statics, &count, NULL));
    for (size_t i = 0; i < count; i++) {
        uint64_t object = statics[i].object, type = (uintptr_t)gcd_clr_type_of_object(it->found, object);
        if (*ep_id_map_add(&types, type, i) == i)
            for (uint64_t bit = 0; bit < 2; bit++)
                add_question(it, learn_question(it, name_one, object | bit));
    }
    free(statics);
    ep_id_map_free(&types);
    question *whole = it->whole = malloc(sizeof *whole);
    check(whole);
    *whole = learn_question(it, name_everything, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    damage done = damage_of("runtime", add_questions, bytes, size);
    report(ask_with_damage(&done, done.is_whole ? done.subject->whole : done.question));
    return 0;
}
