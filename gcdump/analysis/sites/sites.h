/* The lines of code behind a finding. Two kinds of evidence lead there: sampled objects that survived into
 * the finding, and what the application's code does with its holder. All texts are untrusted, and not
 * escaped. */
#ifndef GCD_ANALYSIS_SITES_H
#define GCD_ANALYSIS_SITES_H

#include "gcdump/analysis/runtimes/ownership.h"
#include "gcdump/base/observer.h"

/* What a dump has to say about code. It outlives the graph. */
typedef struct gcd_site_evidence gcd_site_evidence;

/* `node_groups` gives each node's group, by which a query says what is inside a finding. It may be NULL.
 * Samples count only if the graph has its addresses. NULL when out of memory. */
gcd_site_evidence *gcd_site_evidence_take(const gcd_graph *graph, const uint32_t *node_groups);
/* Accepts NULL. */
void gcd_site_evidence_free(gcd_site_evidence *evidence);

/* Unpacks the application's code, unless that has been done. The calls that give lines do so themselves, but
 * know no sysroot. Any argument may be NULL. False when out of memory. */
bool gcd_open_program(gcd_site_evidence *evidence, const char *sysroot, const gcd_application *application);

/* "2.38.0" for a module's name or path, borrowed from the evidence; NULL if it is not known. */
const char *gcd_library_version(const gcd_site_evidence *evidence, const char *module);

/* A field on the way to a finding's objects. Names are as the dump gives them. */
typedef struct gcd_site_holder {
    const char *type;   /* The class of the object, or of the static. */
    const char *module; /* Of that class, or "". */
    const char *field;  /* NULL if the dump does not name it. */
} gcd_site_holder;

typedef struct gcd_site_request {
    const uint32_t *groups; /* Those whose nodes are inside the finding. */
    size_t group_count;
    const gcd_type *const *types; /* Those that multiply, the heading's first. */
    size_t type_count;
    /* Each step from the leak up to the root, nearest first; then those of its other holders. */
    const gcd_site_holder *holders;
    size_t holder_count;
    const char *method; /* The handler, the async method or a stack root's; or NULL. */
    uint32_t await;     /* One more than the number of the await at which the async method stands, or 0. */
    const gcd_application *application; /* Optional. */
    const char *sysroot;                /* Optional: where the assemblies, or their PDBs, lie. */
    const gcd_observer *observer;       /* Optional: it has the words for remedies. */
    uint64_t bytes_per_second;          /* Of its growth; 0 if that is not known. */
} gcd_site_request;

typedef struct gcd_code_site {
    char *method; /* As the programmer wrote it: "Shop.DashboardWidget.Show". */
    char *file;   /* NULL without a PDB, and then the line is 0. */
    uint32_t line;
    const char *evidence; /* "survivors" or "code"; "allocations" where objects were not followed. */
    bool is_finding;      /* Otherwise it is a candidate. */
    uint64_t samples;
    double share;  /* Of the finding's samples. */
    char **frames; /* Of one sampled stack, innermost first: "Shop.Cart.Add (Shop/Cart.cs:12)". */
    size_t frame_count;
} gcd_code_site;

/* A line for people. An empty caption goes on from the line before. */
typedef struct gcd_site_remark {
    const char *caption; /* Of at most 8 characters: "Added at", "Maybe at", "Removed", "Samples". */
    char *text;          /* "Shop/Dashboard.cs:22  DashboardWidget.Show   (72 of 79 surviving samples)" */
} gcd_site_remark;

#define GCD_MAX_SITES 3
#define GCD_MAX_SITE_REMARKS 12

/* It owns its texts. All zero is empty. */
typedef struct gcd_sites {
    gcd_code_site sites[GCD_MAX_SITES]; /* Most likely first. */
    gcd_site_remark remarks[GCD_MAX_SITE_REMARKS];
    size_t site_count, remark_count;
    uint64_t samples; /* That survived inside the finding. */
} gcd_sites;

/* The evidence may be NULL, and keeps what is read for a request. False when out of memory; free the sites
 * either way. */
bool gcd_sites_find(gcd_site_evidence *evidence, const gcd_site_request *request, gcd_sites *sites);
void gcd_sites_free(gcd_sites *sites);

#define GCD_ANY_AWAIT (-1)

/* Appends "Shop/Cart.cs:12" for a method as a dump names it: a stack root's, a delegate's or an async one,
 * which stands at the await with this number, its state. False, with nothing appended, if the dump cannot
 * tell. */
bool gcd_put_method_line(ep_buffer *out, gcd_site_evidence *evidence, const char *method, int await);
/* The same for a method that stands at this offset of its IL, and for the frame that a root stands for. */
bool gcd_put_offset_line(ep_buffer *out, gcd_site_evidence *evidence, const char *method, uint32_t offset);
bool gcd_put_root_line(ep_buffer *out, gcd_site_evidence *evidence, const gcd_type *root);

#endif
