/* The tables of a query as an SQLite database, with an index for each of their look-ups. SQLite has no bulk
 * loading: it would insert 35 million rows one by one and then sort 60 million keys, for a heap of 9 million
 * objects. But our rows come in order, and our keys can be sorted by counting. So each b-tree is written here
 * from its leaves up, in the format of https://sqlite.org/fileformat2.html. */
#include <errno.h>
#include <stdlib.h>

#include "eventpipe/base/codec.h"
#include "eventpipe/base/io.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/report/export/formats.h"
#include "gcdump/report/query/table.h"

enum {
    PAGE_SIZE = 4096,
    FILE_HEADER_SIZE = 100,
    LOCK_PAGE = (1 << 30) / PAGE_SIZE + 1, /* SQLite keeps it for locks, and never reads it. */
    /* How much of a record stays in its cell, when the rest goes to overflow pages. */
    MOST_IN_TABLE_CELL = PAGE_SIZE - 35,
    MOST_IN_INDEX_CELL = (PAGE_SIZE - 12) * 64 / 255 - 23,
    LEAST_IN_CELL = (PAGE_SIZE - 12) * 32 / 255 - 23,
    PAGE_NUMBER_SIZE = 4,
    LONGEST_VARINT = 9,
    MOST_LEVELS = 24, /* An inner page has three children at least. */
    MOST_COLUMNS = 12,
};

/* Pages and b-trees. */

typedef struct page {
    uint8_t bytes[PAGE_SIZE];
    size_t header, cell_count;    /* Where its header starts. */
    size_t pointers_end, content; /* Pointers to cells grow up to the one, and the cells down to the other. */
    size_t last_size;             /* Of the cell at `content`. */
} page;

typedef struct database {
    gcd_export_job *job;
    gcd_sql_view view;
    bool is_dry; /* Pages are only counted. */
    uint32_t page_count;
    page schema;
    ep_buffer record;

    /* The tree that is being written has one open page at each level, from the leaves up. */
    bool is_index;
    uint64_t last_rowid;
    size_t level_count;
    page levels[MOST_LEVELS];
} database;

EP_INLINE void put_big_endian(uint8_t *at, uint64_t value, size_t size)
{
    while (size-- > 0) {
        at[size] = (uint8_t)value;
        value >>= 8;
    }
}

/* Of a value below 2^56. */
EP_INLINE size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

EP_INLINE uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (size_t left = varint_size(value); --left > 0;)
        *at++ = (uint8_t)(value >> 7 * left | 0x80);
    *at = value & 0x7F;
    return at + 1;
}

static uint32_t page_after(uint32_t number)
{
    return number + 1 == LOCK_PAGE ? number + 2 : number + 1;
}

/* Returns its number. */
static uint32_t write_page(database *out, const uint8_t *bytes)
{
    uint32_t number = page_after(out->page_count);
    for (; out->page_count < number; out->page_count++)
        if (!out->is_dry)
            ep_buffer_put(&out->job->out, bytes, PAGE_SIZE);
    gcd_export_drain(out->job);
    return number;
}

static void open_page(page *opened, size_t header, bool is_leaf)
{
    opened->header = header;
    opened->cell_count = 0;
    opened->pointers_end = header + (is_leaf ? 8 : 12);
    opened->content = PAGE_SIZE;
}

/* `last_child` is 0 for a leaf. */
static void seal_page(page *full, bool is_index, uint32_t last_child)
{
    uint8_t *header = full->bytes + full->header;
    memset(full->bytes + full->pointers_end, 0, full->content - full->pointers_end);
    memset(header, 0, 8);
    header[0] = (uint8_t)((is_index ? 0x02 : 0x05) | (last_child ? 0 : 0x08));
    put_big_endian(header + 3, full->cell_count, 2);
    put_big_endian(header + 5, full->content, 2);
    if (last_child)
        put_big_endian(header + 8, last_child, PAGE_NUMBER_SIZE);
}

/* For the caller to fill. NULL if it does not fit. */
EP_INLINE uint8_t *add_cell(page *to, size_t size)
{
    if (to->pointers_end + 2 + size > to->content)
        return NULL;
    to->content -= to->last_size = size;
    put_big_endian(to->bytes + to->pointers_end, to->content, 2);
    to->pointers_end += 2;
    to->cell_count++;
    return to->bytes + to->content;
}

/* Writes a level's full page, and gives its parent a cell for it. The key of that cell is the page's last,
 * which stays there only in a table's leaf. Recursion is bounded by the levels. */
static void pass_up(database *out, size_t level)
{
    page *full = &out->levels[level];
    uint8_t key[MOST_IN_INDEX_CELL + LONGEST_VARINT + PAGE_NUMBER_SIZE];
    size_t key_size = (size_t)(put_varint(key, out->last_rowid) - key);
    uint32_t last_child = 0;
    if (level > 0 || out->is_index) {
        const uint8_t *cell = full->bytes + full->content;
        for (key_size = full->last_size; level > 0 && key_size + PAGE_NUMBER_SIZE > full->last_size;
             key_size--)
            last_child = last_child << 8 | *cell++;
        memcpy(key, cell, key_size);
        full->content += full->last_size;
        full->pointers_end -= 2;
        full->cell_count--;
    }
    seal_page(full, out->is_index, last_child);
    uint32_t number = write_page(out, full->bytes);
    open_page(full, 0, level == 0);

    page *parent = full + 1;
    if (level + 1 == out->level_count)
        open_page(&out->levels[out->level_count++], 0, false);
    uint8_t *cell;
    while (!(cell = add_cell(parent, PAGE_NUMBER_SIZE + key_size)))
        pass_up(out, level + 1);
    put_big_endian(cell, number, PAGE_NUMBER_SIZE);
    memcpy(cell + PAGE_NUMBER_SIZE, key, key_size);
}

static void begin_tree(database *out, bool is_index)
{
    out->is_index = is_index;
    out->level_count = 1;
    open_page(out->levels, 0, true);
}

/* Returns its root. */
static uint32_t end_tree(database *out)
{
    uint32_t number = 0;
    for (page *last = out->levels; last < out->levels + out->level_count; last++) {
        seal_page(last, out->is_index, number);
        number = write_page(out, last->bytes);
    }
    return number;
}

/* Returns the first page of the chain. */
static uint32_t write_overflow(database *out, const uint8_t *bytes, size_t size)
{
    const size_t room = PAGE_SIZE - PAGE_NUMBER_SIZE;
    uint32_t first = page_after(out->page_count);
    for (size_t done = 0; done < size; done += room) {
        uint8_t part[PAGE_SIZE] = {0};
        if (size - done > room)
            put_big_endian(part, page_after(page_after(out->page_count)), PAGE_NUMBER_SIZE);
        memcpy(part + PAGE_NUMBER_SIZE, bytes + done, size - done < room ? size - done : room);
        write_page(out, part);
    }
    return first;
}

/* Records. */

/* The serial types of numbers up to 6 bytes are their sizes, but for 6 bytes, which is 5. */
EP_INLINE size_t size_of_cell(gcd_sql_cell cell, uint64_t *serial_type)
{
    static const uint8_t types[] = {0, 1, 2, 3, 4, 5, 5, 6, 6}, sizes[] = {0, 1, 2, 3, 4, 6, 8};
    if (cell.text) {
        *serial_type = (uint64_t)cell.number * 2 + 13;
        return (size_t)cell.number;
    }
    *serial_type = cell.number < 0 ? 0 : types[(72 - __builtin_clzll((uint64_t)cell.number | 1)) / 8];
    return sizes[*serial_type];
}

/* Makes out->record, which is empty when out of memory. */
EP_INLINE void make_record(database *out, const gcd_sql_cell *cells, size_t count)
{
    uint64_t types[MOST_COLUMNS];
    size_t sizes[MOST_COLUMNS], header_size = 1, size = 0;
    for (size_t i = 0; i < count; i++) {
        size += sizes[i] = size_of_cell(cells[i], &types[i]);
        header_size += varint_size(types[i]);
    }
    out->record.size = 0;
    uint8_t *header = ep_buffer_extend(&out->record, header_size + size + sizeof(uint64_t));
    if (!header)
        return;
    out->record.size -= sizeof(uint64_t);
    uint8_t *body = header + header_size;
    *header++ = (uint8_t)header_size;
    for (size_t i = 0; i < count; body += sizes[i++]) {
        header = put_varint(header, types[i]);
        uint64_t swapped = __builtin_bswap64((uint64_t)cells[i].number << (64 - 8 * sizes[i]) % 64);
        if (cells[i].text)
            memcpy(body, cells[i].text, sizes[i]);
        else
            memcpy(body, &swapped, sizeof swapped);
    }
}

/* Adds out->record to a leaf. An index has its rowid in the record. */
EP_INLINE void add_record(database *out, page *leaf, uint64_t rowid)
{
    size_t size = out->record.size, kept = size;
    size_t most = out->is_index ? MOST_IN_INDEX_CELL : MOST_IN_TABLE_CELL;
    uint32_t overflow = 0;
    if (size == 0)
        return;
    if (size > most) {
        kept = LEAST_IN_CELL + (size - LEAST_IN_CELL) % (PAGE_SIZE - PAGE_NUMBER_SIZE);
        kept = kept <= most ? kept : LEAST_IN_CELL;
        overflow = write_overflow(out, out->record.bytes + kept, size - kept);
    }
    size_t cell_size = varint_size(size) + (out->is_index ? 0 : varint_size(rowid)) + kept +
                       (overflow ? PAGE_NUMBER_SIZE : 0);
    uint8_t *cell;
    while (!(cell = add_cell(leaf, cell_size)))
        pass_up(out, 0);
    cell = put_varint(cell, size);
    if (!out->is_index)
        cell = put_varint(cell, out->last_rowid = rowid);
    memcpy(cell, out->record.bytes, kept);
    if (overflow)
        put_big_endian(cell + kept, overflow, PAGE_NUMBER_SIZE);
}

/* Tables and indexes. */

static gcd_sql_cell text_cell(const char *text)
{
    return (gcd_sql_cell){text, (int64_t)strlen(text)};
}

/* Ends the tree, and adds it to the schema, which is short enough for the first page. With a column it is an
 * index. */
static void end_and_declare(database *out, const gcd_sql_table *table, const gcd_sql_column *column)
{
    ep_buffer name = {0}, sql = {0};
    ep_buffer_printf(&name, "%s%s%s%c", table->name, column ? "_by_" : "", column ? column->name : "", '\0');
    ep_buffer_printf(&sql, "CREATE %s %s", column ? "INDEX" : "TABLE",
                     name.failed ? "" : (const char *)name.bytes);
    if (column)
        ep_buffer_printf(&sql, " ON %s(%s)", table->name, column->name);
    else
        gcd_sql_put_columns(&sql, table, true);
    out->record.failed |= name.failed || sql.failed;
    const gcd_sql_cell row[] = {text_cell(column ? "index" : "table"),
                                {(const char *)name.bytes, (int64_t)name.size - 1},
                                text_cell(table->name),
                                {.number = end_tree(out)},
                                {(const char *)sql.bytes, (int64_t)sql.size}};
    make_record(out, row, EP_COUNT_OF(row));
    out->is_index = false;
    add_record(out, &out->schema, out->schema.cell_count + 1);
    ep_buffer_free(&name);
    ep_buffer_free(&sql);
}

enum {
    NO_ROW,
    NULL_KEY,
    FIRST_KEY,
};

/* What an index is made from. Its column has the numbers of nodes or types, or else texts that last. */
typedef struct index_keys {
    uint32_t *by_rowid;
    uint32_t greatest;
    const char **texts; /* By key, less FIRST_KEY. */
    size_t text_capacity;
    ep_id_map keys_by_text; /* By its address. */
} index_keys;

static bool is_indexed(const gcd_sql_column *column)
{
    return column->find && !(column->flags & GCD_SQL_UNIQUE);
}

static const uint64_t *add_text(index_keys *keys, const char *text)
{
    size_t count = keys->keys_by_text.count;
    if (!ep_array_reserve(&keys->texts, &keys->text_capacity, count + 1, sizeof *keys->texts))
        return NULL;
    keys->texts[count] = text;
    return ep_id_map_add(&keys->keys_by_text, (uintptr_t)text, FIRST_KEY + count);
}

EP_INLINE bool note_key(index_keys *keys, uint64_t rowid, gcd_sql_cell cell)
{
    const uint64_t *of_text = cell.text ? ep_id_map_find(&keys->keys_by_text, (uintptr_t)cell.text) : NULL;
    if (cell.text && !of_text && !(of_text = add_text(keys, cell.text)))
        return false;
    uint32_t key = keys->by_rowid[rowid] =
        (uint32_t)(of_text ? *of_text : (uint64_t)(cell.number + FIRST_KEY));
    keys->greatest = key > keys->greatest ? key : keys->greatest;
    return true;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Gives the texts their keys anew, in their order, and equal ones the same. */
static bool rank_texts(index_keys *keys, uint32_t rowid_count)
{
    size_t count = keys->keys_by_text.count;
    uint32_t *ranks = gcd_large_array(FIRST_KEY + count, sizeof *ranks);
    if (!ranks)
        return false;
    qsort(keys->texts, count, sizeof *keys->texts, compare_texts);
    ranks[NULL_KEY] = NULL_KEY;
    for (uint32_t i = 0, first_equal = 0; i < count; i++) {
        first_equal = strcmp(keys->texts[first_equal], keys->texts[i]) == 0 ? first_equal : i;
        ranks[ep_id_map_probe(&keys->keys_by_text, (uintptr_t)keys->texts[i])->value] =
            FIRST_KEY + first_equal;
    }
    for (uint32_t rowid = 0; rowid < rowid_count; rowid++)
        keys->by_rowid[rowid] = ranks[keys->by_rowid[rowid]];
    free(ranks);
    return true;
}

static bool write_index(database *out, index_keys *keys, uint32_t rowid_count)
{
    gcd_multimap rowids;
    if ((keys->texts && !rank_texts(keys, rowid_count)) ||
        !gcd_multimap_invert(keys->by_rowid, rowid_count, keys->greatest + 1, &rowids, NULL))
        return false;
    begin_tree(out, true);
    for (uint32_t key = NULL_KEY; key <= keys->greatest && !out->job->out.failed; key++) {
        gcd_sql_cell entry[2] = {{.number = (int64_t)key - FIRST_KEY}};
        if (keys->texts && key >= FIRST_KEY)
            entry[0] = text_cell(keys->texts[key - FIRST_KEY]);
        for (uint32_t at = rowids.first[key]; at < rowids.first[key + 1]; at++) {
            entry[1].number = rowids.items[at];
            make_record(out, entry, EP_COUNT_OF(entry));
            add_record(out, out->levels, 0);
        }
    }
    gcd_multimap_free(&rowids);
    return true;
}

/* A key is stored as the rowid, and as NULL in its column. Other rows count from 1. */
static bool write_rows(database *out, const gcd_sql_table *table, gcd_row_set rows, size_t column_count,
                       index_keys *keys)
{
    gcd_sql_cell cells[MOST_COLUMNS] = {{.number = -1}};
    const bool has_key = gcd_sql_has_key(table);
    bool ok = true;
    begin_tree(out, false);
    for (uint32_t rowid = 0; ok && rows.at < rows.end && !out->job->out.failed; rows.at++) {
        uint32_t row = rows.items ? rows.items[rows.at] : rows.at;
        if (!table->has_row(&out->view, row))
            continue;
        rowid = has_key ? row : rowid + 1;
        for (size_t i = has_key; i < column_count; i++) {
            cells[i] = table->columns[i].read(&out->view, row);
            ok &= !keys[i].by_rowid || note_key(&keys[i], rowid, cells[i]);
        }
        make_record(out, cells, column_count);
        add_record(out, out->levels, rowid);
        ok &= !out->view.text.failed;
    }
    end_and_declare(out, table, NULL);
    return ok;
}

static bool write_table(database *out, const gcd_sql_table *table)
{
    index_keys keys[MOST_COLUMNS] = {0};
    size_t count = 0;
    bool ok = gcd_view_prepare(&out->view, table->scan_needs);
    gcd_row_set rows = ok ? table->scan(&out->view) : (gcd_row_set){0};
    for (; table->columns[count].name; count++)
        ok = ok && gcd_view_prepare(&out->view, table->columns[count].read_needs) &&
             (!is_indexed(&table->columns[count]) ||
              (keys[count].by_rowid = gcd_large_array((size_t)rows.end + 1, sizeof(uint32_t))));
    ok = ok && write_rows(out, table, rows, count, keys);
    for (size_t i = 0; i < count; i++) {
        if (ok && keys[i].by_rowid && (ok = write_index(out, &keys[i], rows.end + 1)))
            end_and_declare(out, table, &table->columns[i]);
        free(keys[i].by_rowid);
        free(keys[i].texts);
        ep_id_map_free(&keys[i].keys_by_text);
    }
    return ok && !out->record.failed;
}

static void finish_first_page(database *out)
{
    /* The page size; the versions for writing and reading; no reserved bytes; and the fixed fractions of a
     * page. */
    static const uint8_t start[] = "SQLite format 3\0\x10\x00\x01\x01\x00\x40\x20\x20";
    enum {
        CHANGE_COUNT = 24,
        PAGE_COUNT = 28,
        SCHEMA_FORMAT = 44,
        ENCODING = 56,
        VALID_FOR_CHANGE = 92,
    };
    uint8_t *header = out->schema.bytes;
    memcpy(header, start, sizeof start);
    put_big_endian(header + CHANGE_COUNT, 1, 4);
    put_big_endian(header + PAGE_COUNT, out->page_count, 4);
    put_big_endian(header + SCHEMA_FORMAT, 4, 4);
    put_big_endian(header + ENCODING, SQLITE_UTF8, 4);
    put_big_endian(header + VALID_FOR_CHANGE, 1, 4);
    seal_page(&out->schema, false, 0);
}

/* It starts with the first page as the last pass left it. */
static bool write_pages(database *out)
{
    out->page_count = 0;
    write_page(out, out->schema.bytes);
    open_page(&out->schema, FILE_HEADER_SIZE, true);
    for (const gcd_sql_table *table = gcd_sql_tables; table->name; table++)
        if (!write_table(out, table))
            return false;
    finish_first_page(out);
    return true;
}

/* The first page names the roots, which come last. A file is filled in afterwards; for a pipe all is made
 * twice. */
bool gcd_export_sqlite(gcd_export_job *job, ep_error *error)
{
    database *out = calloc(1, sizeof *out);
    if (!out)
        return ep_fail_memory(error, "the export");
    out->job = job;
    out->view = gcd_view_of(job->heap);
    out->is_dry = !job->file->seekable;
    bool ok = write_pages(out);
    if (ok && out->is_dry) {
        out->is_dry = false;
        ok = write_pages(out);
    } else if (ok && gcd_export_flush(job) &&
               !ep_pwrite_whole(job->file->fd, out->schema.bytes, PAGE_SIZE, 0)) {
        job->write_error = errno;
    }
    gcd_view_free(&out->view);
    ep_buffer_free(&out->record);
    free(out);
    return ok || ep_fail_memory(error, "the export");
}
