/* The built-in collector: what lives, what dies, and what it refuses. */
#include <unistd.h>

#include "tests/producer/test_host.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

typedef struct pair {
    struct pair *left;
    uintptr_t number;
    struct pair *right;
} pair;

static gcheap *heap;
static gcheap_thread *self;
static const gcheap_type *pair_type;

static void detach(void *thread)
{
    gcheap_detach(thread);
}

#define TYPE_OPTIONS(...) (&(gcheap_type_options){.struct_size = sizeof(gcheap_type_options), __VA_ARGS__})
static const gcheap_field pair_fields[] = {{"Left", offsetof(pair, left)}, {"Right", offsetof(pair, right)}};

static void begin_with(const gcheap_options *options)
{
    heap = test_heap(options);
    self = gcheap_attach(heap);
    pair_type = gcheap_define_type(
        heap, TYPE_OPTIONS(.name = "Pair", .size = sizeof(pair), .fields = pair_fields, .field_count = 2));
    require(self && pair_type);
    at_test_end(detach, self);
}

static void begin(void)
{
    begin_with(NULL);
}

static pair *new_pair(void)
{
    pair *made = gcheap_new(self, pair_type);
    require(made);
    return made;
}

static gcheap_handle *watch(void *object)
{
    return gcheap_handle_new(self, GCHEAP_WEAK, object);
}

static bool survives(const gcheap_handle *weak)
{
    assert_true(gcheap_collect(self));
    return gcheap_handle_object(weak) != NULL;
}

TEST(each_kind_of_root_keeps_its_object_until_it_lets_go)
{
    begin();
    void **static_slot = gcheap_define_static(self, pair_type, "Root");
    pair *locals[2] = {NULL, new_pair()};
    gcheap_frame frame;
    gcheap_push_frame(self, &frame, locals, sizeof locals);
    gcheap_handle *local = watch(locals[1]);
    gcheap_handle *in_static = watch(*static_slot = new_pair());
    gcheap_handle *strong = gcheap_handle_new(self, GCHEAP_STRONG, new_pair());
    gcheap_handle *pinned = gcheap_handle_new(self, GCHEAP_PINNED, new_pair());
    gcheap_handle *in_strong = watch(gcheap_handle_object(strong));
    gcheap_handle *in_pinned = watch(gcheap_handle_object(pinned));
    assert_false(survives(watch(new_pair())));
    assert_true(survives(local) && survives(in_static) && survives(in_strong) && survives(in_pinned));

    gcheap_pop_frame(self);
    *static_slot = NULL;
    gcheap_handle_free(self, strong);
    gcheap_handle_free(self, pinned);
    assert_false(survives(local) || survives(in_static) || survives(in_strong) || survives(in_pinned));
}

TEST(only_declared_fields_are_references_and_a_cycle_dies)
{
    begin();
    pair *root = *gcheap_define_static(self, pair_type, "Root") = new_pair();
    pair *hidden = new_pair();
    root->number = (uintptr_t)hidden;
    gcheap_handle *only_a_number = watch(hidden);
    root->right = new_pair();
    root->right->left = new_pair();
    root->right->left->left = root->right;
    gcheap_handle *in_cycle = watch(root->right);
    assert_false(survives(only_a_number));
    assert_true(survives(in_cycle));
    root->right = NULL;
    assert_false(survives(in_cycle));
}

TEST(arrays_of_structs_are_traced_and_strings_keep_their_text)
{
    begin();
    const gcheap_type *pairs_type =
        gcheap_define_type(heap, TYPE_OPTIONS(.name = "Pair[]", .kind = GCHEAP_ARRAY, .size = sizeof(pair),
                                              .fields = pair_fields, .field_count = 2));
    const gcheap_type *string_type =
        gcheap_define_type(heap, TYPE_OPTIONS(.name = "String", .kind = GCHEAP_STRING));
    pair *pairs = *gcheap_define_static(self, pair_type, "Root") = gcheap_new_array(self, pairs_type, 100);
    char *text = gcheap_new_string(self, string_type, "twelve chars");
    require(pairs && text);
    pairs[99].right = (pair *)text;
    assert_true(survives(watch(text)));
    assert_string_equal(text, "twelve chars");
    assert_int_equal(gcheap_length(text), 12);
    assert_int_equal(gcheap_length(pairs), 100);
    assert_int_equal(gcheap_size(pairs) - gcheap_size(gcheap_new_array(self, pairs_type, 0)),
                     100 * sizeof(pair));
}

TEST(an_ephemerons_value_lives_as_long_as_its_key_and_cannot_keep_the_key_alive)
{
    begin();
    void **root = gcheap_define_static(self, pair_type, "Root");
    pair *key = *root = new_pair();
    gcheap_handle *first = gcheap_ephemeron_new(self, key, new_pair());
    gcheap_handle *second = gcheap_ephemeron_new(self, key, new_pair());
    ((pair *)gcheap_ephemeron_value(first))->left = key;
    gcheap_handle *first_value = watch(gcheap_ephemeron_value(first));
    gcheap_handle *second_value = watch(gcheap_ephemeron_value(second));
    assert_true(survives(first_value) && survives(second_value));

    *root = NULL;
    assert_false(survives(first) || survives(first_value) || survives(second_value));
    assert_null(gcheap_ephemeron_value(first));
}

TEST(a_long_chain_of_ephemerons_lives_and_dies_with_its_first_key_in_either_order)
{
    begin();
    void **root = gcheap_define_static(self, pair_type, "Root");
    for (int forwards = 0; forwards <= 1; forwards++) {
        pair *first = *root = new_pair();
        pair *last = first;
        for (int i = 0; i < 100000; i++) {
            pair *added = new_pair();
            if (forwards) {
                require(gcheap_ephemeron_new(self, last, added));
                last = added;
            } else {
                require(gcheap_ephemeron_new(self, added, first));
                first = *root = added;
            }
        }
        gcheap_handle *end = watch(last);
        assert_true(survives(end));
        *root = NULL;
        assert_false(survives(end));
    }
}

TEST(garbage_is_collected_without_being_asked_and_its_memory_comes_back_zeroed)
{
    begin();
    gcheap_handle *early = watch(new_pair());
    for (int i = 0; i < 500000; i++) {
        pair *made = new_pair();
        require(!made->left && !made->number && !made->right);
        *made = (pair){made, UINTPTR_MAX, made};
    }
    assert_null(gcheap_handle_object(early));
}

TEST(address_sanitizer_sees_a_use_of_a_collected_object)
{
#ifdef __SANITIZE_ADDRESS__
    begin();
    pair *dead = new_pair();
    assert_false(__asan_address_is_poisoned(dead));
    gcheap_collect(self);
    assert_true(__asan_address_is_poisoned(dead));
#else
    skip_because("this build has no AddressSanitizer");
#endif
}

TEST(types_and_sizes_that_make_no_sense_are_refused)
{
    begin();
    assert_null(gcheap_define_type(heap, NULL));
    assert_null(gcheap_define_type(heap, TYPE_OPTIONS(.size = 8)));
    assert_null(gcheap_define_type(heap, TYPE_OPTIONS(.name = "Short", .size = sizeof(pair) - 1,
                                                      .fields = pair_fields, .field_count = 2)));
    assert_null(gcheap_define_type(heap, TYPE_OPTIONS(.name = "Askew", .size = 64,
                                                      .fields = &(gcheap_field){"F", 3}, .field_count = 1)));
    assert_null(gcheap_define_type(heap, TYPE_OPTIONS(.name = "Odd[]", .kind = GCHEAP_ARRAY, .size = 13,
                                                      .fields = pair_fields, .field_count = 1)));

    const gcheap_type *wide =
        gcheap_define_type(heap, TYPE_OPTIONS(.name = "Wide[]", .kind = GCHEAP_ARRAY, .size = 16));
    assert_null(gcheap_new(self, wide));
    assert_null(gcheap_new_array(self, pair_type, 1));
    assert_null(gcheap_new_array(self, wide, SIZE_MAX / 16 + 2));
    assert_null(gcheap_new_array(self, wide, SIZE_MAX / 256));
    assert_non_null(gcheap_new_array(self, wide, 1));
}

typedef struct bystander {
    atomic_int step;
    gcheap_handle *_Atomic local;
} bystander;

static void await_step(bystander *other, int step)
{
    while (other->step < step)
        usleep(200);
}

static void *run_then_block_then_leave(void *argument)
{
    bystander *other = argument;
    gcheap_thread *thread = gcheap_attach(heap);
    pair *local = gcheap_new(thread, pair_type);
    gcheap_frame frame;
    gcheap_push_frame(thread, &frame, &local, sizeof(void *));
    other->local = gcheap_handle_new(thread, GCHEAP_WEAK, local);
    await_step(other, 1);
    gcheap_blocking_begin(thread);
    other->step = 2;
    await_step(other, 3);
    gcheap_blocking_end(thread);
    gcheap_pop_frame(thread);
    gcheap_detach(thread);
    return NULL;
}

TEST(a_collection_gives_up_on_a_running_thread_but_not_on_a_blocked_one_whose_roots_still_count)
{
    begin_with(&(gcheap_options){.struct_size = sizeof(gcheap_options), .safepoint_timeout_ms = 10});
    bystander *other = test_memory(sizeof *other);
    pthread_t thread;
    require(pthread_create(&thread, NULL, run_then_block_then_leave, other) == 0);
    await_that(other->local);
    assert_false(gcheap_collect(self));

    other->step = 1;
    await_that(other->step == 2);
    assert_true(survives(other->local));
    other->step = 3;
    pthread_join(thread, NULL);
    assert_false(survives(other->local));
}

TEST_MAIN(CASE(each_kind_of_root_keeps_its_object_until_it_lets_go),
          CASE(only_declared_fields_are_references_and_a_cycle_dies),
          CASE(arrays_of_structs_are_traced_and_strings_keep_their_text),
          CASE(an_ephemerons_value_lives_as_long_as_its_key_and_cannot_keep_the_key_alive),
          CASE(a_long_chain_of_ephemerons_lives_and_dies_with_its_first_key_in_either_order),
          CASE(garbage_is_collected_without_being_asked_and_its_memory_comes_back_zeroed),
          CASE(address_sanitizer_sees_a_use_of_a_collected_object),
          CASE(types_and_sizes_that_make_no_sense_are_refused),
          CASE(a_collection_gives_up_on_a_running_thread_but_not_on_a_blocked_one_whose_roots_still_count))
