#include "gcdump/heap/type.h"

#include <stdlib.h>
#include <string.h>

static bool copy_text(char **copy, const char *text)
{
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

bool gcd_type_copy(gcd_type *copy, const gcd_type *type)
{
    *copy = *type;
    copy->name = copy->module = copy->stock_name = copy->owner = copy->field = NULL;
    if (copy_text(&copy->name, type->name) && copy_text(&copy->module, type->module ? type->module : "") &&
        copy_text(&copy->stock_name, type->stock_name) && copy_text(&copy->owner, type->owner) &&
        copy_text(&copy->field, type->field))
        return true;
    gcd_type_free(copy);
    return false;
}

void gcd_type_free(gcd_type *type)
{
    free(type->name);
    free(type->module);
    free(type->stock_name);
    free(type->owner);
    free(type->field);
    *type = (gcd_type){0};
}

bool gcd_type_rename(gcd_type *type, const char *name)
{
    char *copy = strdup(name);
    if (!copy)
        return false;
    if (type->stock_name)
        free(type->name);
    else
        type->stock_name = type->name;
    type->name = copy;
    return true;
}
