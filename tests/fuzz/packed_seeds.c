/* Each kind of packed file, from the real tools. */
#include "tests/support/support.h"

static const char *folder;

TEST(write_seeds)
{
    expect_success(run_shell(
        "set -e; seeds=$(realpath '%s'); mkdir \"$TMPDIR/pod\"\n"
        "for number in 1 2; do\n"
        "    head -c 200 tests/files/fixtures/written-by-0.$number.0.gcdump > "
        "\"$TMPDIR/pod/$number.gcdump\"\n"
        "done\n"
        "cd \"$TMPDIR\"; gzip < pod/1.gcdump > pod/3.gcdump.gz; head -c 100 /bin/sh > pod/core\n"
        "tar -c -b 1 -f \"$seeds/tar\" pod; tar -c -b 1 --format pax -f \"$seeds/pax\" pod/2.gcdump\n"
        "zip -qr - pod | cat > \"$seeds/zip-stream\"; zip -qr0 stored.zip pod; mv stored.zip \"$seeds\"\n"
        "for tool in gzip zstd xz lz4; do\n"
        "    $tool < pod/1.gcdump > \"$seeds/$tool\"; $tool < \"$seeds/tar\" > \"$seeds/tar.$tool\"\n"
        "    cat \"$seeds/$tool\" \"$seeds/$tool\" > \"$seeds/twice.$tool\"\n"
        "done",
        folder));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest steps[] = {CASE(write_seeds)};
    folder = argv[argc - 1];
    return argc == 2 ? cmocka_run_group_tests(steps, NULL, NULL) : 1;
}
