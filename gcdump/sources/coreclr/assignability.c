/* Types are compared by the names of their definitions, which needs no reference to be resolved. Two types of
 * one name, and the arguments of interfaces and delegates, which may vary, can only turn a "no" into "yes".
 */
#include "gcdump/sources/coreclr/assignability.h"

enum {
    MAX_ARRAY_NESTING = 8
};

static void add(gcd_clr *clr, gcd_ancestry *ancestry, const gcd_clr_type *type)
{
    uint64_t definition = type ? gcd_clr_definition_hash(clr, type) : 0;
    const char *name = definition && type->is_interface && type->module == &clr->core_module->module &&
                               gcd_entry_of_type(type)->argument_count == 0
                           ? gcd_clr_type_name(clr, type)
                           : NULL;
    ancestry->is_partial |= !definition || (name && strstr(name, "Castable"));
    ancestry->ancestors[ancestry->count].definition = definition;
    ancestry->ancestors[ancestry->count++].type = type;
}

static const gcd_ancestry *ancestry_of(gcd_clr *clr, const gcd_clr_type *type, unsigned depth)
{
    const gcd_method_table *table = &gcd_entry_of_type(type)->table;
    const gcd_clr_type *classes[GCD_CLR_MAX_DEPTH];
    size_t class_count = 0;
    uint64_t next = type->rank ? type->parent : type->method_table;
    for (; next && class_count < GCD_CLR_MAX_DEPTH && (classes[class_count] = gcd_clr_type_at(clr, next));
         class_count++)
        next = classes[class_count]->parent;

    gcd_ancestry *ancestry = gcd_clr_keep(
        clr, 1, sizeof *ancestry + (class_count + table->interface_count) * sizeof *ancestry->ancestors);
    if (!ancestry)
        return NULL;
    ancestry->type = type;
    ancestry->is_partial = next != 0;
    for (size_t i = 0; i < class_count; i++)
        add(clr, ancestry, classes[i]);
    for (uint64_t i = 0; i < table->interface_count && !ancestry->is_partial; i++)
        add(clr, ancestry, gcd_clr_type_at(clr, gcd_space_u64(clr->space, table->interfaces + i * 8)));
    const gcd_clr_type *element =
        type->rank && depth < MAX_ARRAY_NESTING ? gcd_clr_type_at(clr, type->element) : NULL;
    ancestry->element = element ? ancestry_of(clr, element, depth + 1) : NULL;
    return ancestry;
}

const gcd_ancestry *gcd_clr_ancestry(gcd_clr *clr, const gcd_clr_type *type)
{
    return ancestry_of(clr, type, 0);
}

static bool descends_from(const gcd_ancestry *object, uint64_t definition, const gcd_clr_type *exact)
{
    bool has_arguments = exact && gcd_entry_of_type(exact)->argument_count;
    bool must_be_exact = has_arguments && !exact->is_interface && !exact->is_delegate;
    /* An array is an IList<T> and the like without listing them, and an interface is an object. */
    if (object->is_partial || !definition ||
        (object->type->rank && (!exact || (has_arguments && exact->is_interface))) ||
        (object->type->is_interface && (!exact || exact->parent == 0)))
        return true;
    for (uint32_t i = 0; i < object->count; i++)
        if (object->ancestors[i].definition == definition &&
            (!must_be_exact || object->ancestors[i].type == exact))
            return true;
    return false;
}

static bool may_hold_array(const gcd_declared_type *field, const gcd_ancestry *element)
{
    const gcd_clr_type *declared_element = field->element;
    if (!declared_element || !element)
        return true;
    if (declared_element->is_value_type != element->type->is_value_type)
        return false;
    /* Arrays of integers and enums of one size can be cast to each other. */
    if (declared_element->is_value_type)
        return declared_element == element->type ||
               (declared_element->kind != GCD_CLR_STRUCT && element->type->kind != GCD_CLR_STRUCT);
    return declared_element->rank ? element->type->rank != 0
                                  : descends_from(element, field->definition, declared_element);
}

bool gcd_may_hold(const gcd_declared_type *field, const gcd_ancestry *object)
{
    if (!object)
        return true;
    if (field->is_array)
        return object->type->rank && may_hold_array(field, object->element);
    return descends_from(object, field->definition, field->is_exact ? field->type : NULL);
}
