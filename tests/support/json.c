#include "tests/support/support.h"

static void release_json(void *json)
{
    json_decref(json);
}

json_t *parse_json(const char *text)
{
    json_error_t error;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!json)
        test_fail("bad JSON at byte %d (%s):\n%.2000s", error.position, error.text, text);
    return at_test_end(release_json, json);
}

json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (!value)
        test_fail("no \"%s\" in %.2000s", key,
                  object ? (char *)at_test_end(free, json_dumps(object, JSON_ENCODE_ANY))
                         : "a missing object");
    return value;
}

int64_t integer_member(const json_t *object, const char *key)
{
    json_t *value = member(object, key);
    if (!json_is_integer(value))
        test_fail("\"%s\" is not an integer", key);
    return json_integer_value(value);
}

const char *text_member(const json_t *object, const char *key)
{
    json_t *value = member(object, key);
    if (!json_is_string(value))
        test_fail("\"%s\" is not text", key);
    return json_string_value(value);
}

json_t *find_row(const json_t *array, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *value = json_string_value(json_object_get(json_array_get(array, i), key));
        if (value && strcmp(value, text) == 0)
            return json_array_get(array, i);
    }
    return NULL;
}
