/* Installs from outside the checkout, as a user would, and uses nothing but what was installed. */
#include "eventpipe/base/version.h"
#include "tests/support/support.h"

/* A clean environment, because this test runs under make. No optimisation, because that is quicker. */
#define MAKE "env -u MAKEFLAGS -u MAKELEVEL -u SANITIZE -u BUILD make -s -j2 CFLAGS=-O0"

static const char *shell(const char *command)
{
    return expect_success(run_shell("%s", command)).out;
}

/* A command line's start that finds only what is under the prefix. */
static const char *using(const char *prefix)
{
    return text_of(
        "cd %s && export PATH=%s/bin:$PATH PKG_CONFIG_PATH=%s/lib/pkgconfig LD_LIBRARY_PATH=%s/lib &&",
        scratch_folder(), prefix, prefix, prefix);
}

static void check_the_main_job(const char *source, const char *prefix, const char *pkg_config_flags)
{
    shell(text_of(
        "%s cp %s/samples/tiny-host.c . && cc tiny-host.c $(pkg-config %s gcdump-runtime) -o tiny-host",
        using(prefix), source, pkg_config_flags));
    child *host = child_start(WORDS(text_of("LD_LIBRARY_PATH=%s/lib", prefix), scratch("tiny-host")));
    child_await(host, "ready");
    json_t *report = parse_json(
        shell(text_of("%s gcdump collect -p %d -o tiny >&2 && gcdump report tiny.gcdump --format json",
                      using(prefix), host->pid)));
    assert_true(json_is_true(member(report, "complete")));
    assert_true(integer_member(report, "objects") > 0);
    expect_success(child_finish(host));
}

static void check_headers_stand_alone(const char *prefix)
{
    const char *const headers[] = {"gcdump.h", "host.h", "heap.h"};
    const char *const compilers[] = {"cc -x c -std=c11", "c++ -x c++ -std=c++11"};
    for (size_t h = 0; h < EP_COUNT_OF(headers); h++)
        for (size_t c = 0; c < EP_COUNT_OF(compilers); c++)
            shell(
                text_of("%s echo '#include <gcdump/%s>' | %s -Wall -Wextra -Wpedantic -Werror -fsyntax-only "
                        "$(pkg-config --cflags gcdump gcdump-heap) -",
                        using(prefix), headers[h], compilers[c]));
}

static void check_exports_are_declared(const char *prefix, const char *library, const char *header)
{
    const char *path = text_of("%s/lib/%s.so", prefix, library);
    assert_contains(shell(text_of("readelf -d %s", path)), text_of("soname: [%s.so.0]", library));
    const char *declarations = read_whole_file(text_of("%s/include/gcdump/%s", prefix, header), NULL);
    char *symbols =
        text_of("%s", shell(text_of("nm -D --defined-only %s | awk '$2 != \"A\" {print $3}'", path)));
    assert_contains(symbols, "@@GCDUMP_");
    for (char *symbol; (symbol = strsep(&symbols, "\n")) && *symbol;)
        assert_contains(declarations, text_of("%.*s(", (int)strcspn(symbol, "@"), symbol));
}

static void check_manual_and_completion(const char *prefix)
{
    outcome page = expect_success(run_program(tool_path("groff"), "-man", "-Tascii", "-P-cbou", "-wall",
                                              text_of("%s/share/man/man1/gcdump.1", prefix)));
    assert_string_equal(page.err, "");
    assert_contains(page.out, "gcdump leaks");
    assert_contains(page.out, "--diagnostic-port");
    const char *completion = text_of(". %s/share/bash-completion/completions/gcdump &&", prefix);
    assert_string_equal(shell(text_of("%s COMP_WORDS=(gcdump lea) COMP_CWORD=1 && _gcdump gcdump lea gcdump; "
                                      "echo ${COMPREPLY[*]}",
                                      completion)),
                        "leaks\n");
    assert_string_equal(
        shell(text_of("%s COMP_WORDS=(gcdump info --format j) COMP_CWORD=3 && _gcdump gcdump j --format; "
                      "echo ${COMPREPLY[*]}",
                      completion)),
        "json\n");
}

static void check_the_package(const char *source)
{
    tool_path("dpkg-shlibdeps");
    const char *package = text_of("%s/build/gcdump_" EP_VERSION "_*.deb", source), *root = scratch("root");
    shell(text_of(MAKE " -C %s deb && dpkg-deb --extract %s %s", source, package, root));
    const char *depends = shell(text_of("dpkg-deb --field %s Depends", package));
    for (const char *const *name = WORDS("libc6", "libarchive", "libelf", "libsqlite3", "libjemalloc"); *name;
         name++)
        assert_contains(depends, *name);
    assert_lacks(depends, "gcdump");

    const char *libraries =
        text_of("LD_LIBRARY_PATH=%s/usr/lib/%s", root, shell("cc -print-multiarch | tr -d '\\n'"));
    shell(text_of("cc %s/samples/heap/{leaky-service,sample}.c -D_GNU_SOURCE -I%s -I%s/usr/include -L%s "
                  "-lgcdump-heap -lgcdump-runtime -o %s",
                  source, source, root, strchr(libraries, '=') + 1, scratch("service")));
    child *service = child_start(WORDS(libraries, scratch("service")));
    child_await(service, "ready");
    for (int dump = 1; dump <= 3; dump++) {
        child_say(service, "");
        child_await(service, "");
        shell(text_of("cd %s && usr/bin/gcdump collect -p %d -o %d", root, service->pid, dump));
    }
    expect_success(child_finish(service));
    assert_contains(shell(text_of("cd %s && usr/bin/gcdump leaks *.gcdump", root)), "1. Service.Session");
}

TEST(the_tarball_installs_all_that_a_user_and_an_embedder_need_and_uninstalls_it)
{
    shell(text_of(MAKE " dist BUILD=%s && tar -C %s -xf %s", scratch_folder(), scratch_folder(),
                  scratch("gcdump-" EP_VERSION ".tar.gz")));
    const char *source = scratch("gcdump-" EP_VERSION);
    const char *prefix = scratch("prefix");
    /* Staged and then moved into place, as a package is. */
    const char *places = text_of("PREFIX=%s DESTDIR='%s'", prefix, scratch("staging area"));
    shell(text_of(MAKE " -C %s install %s && cp -a '%s%s' %s", source, places, scratch("staging area"),
                  prefix, prefix));

    assert_string_equal(shell(text_of("%s gcdump --version", using(prefix))), "gcdump " EP_VERSION "\n");
    check_the_main_job(source, prefix, "--cflags --libs");
    check_headers_stand_alone(prefix);
    check_exports_are_declared(prefix, "libgcdump", "gcdump.h");
    check_exports_are_declared(prefix, "libgcdump-runtime", "host.h");
    check_exports_are_declared(prefix, "libgcdump-heap", "heap.h");
    assert_string_equal(
        shell(text_of("readelf -d %s/lib/libgcdump-runtime.so | grep -o 'library: .*' | grep -v ld-linux",
                      prefix)),
        "library: [libc.so.6]\n");
    check_manual_and_completion(prefix);
    check_the_package(source);

    shell(text_of(MAKE " -C %s uninstall %s", source, places));
    assert_string_equal(shell(text_of("find '%s' -not -type d", scratch("staging area"))), "");
}

TEST(a_clone_installs_and_its_static_library_is_enough_for_a_host)
{
    if (!file_exists(".git"))
        skip_because("this source tree is not a git checkout");
    const char *source = scratch("clone");
    const char *prefix = scratch("prefix");
    shell(text_of("%s clone -q \"file://$PWD\" %s", tool_path("git"), source));
    /* An empty DESTDIR would have root refresh this machine's loader cache. */
    shell(text_of(MAKE " -C %s install PREFIX=%s DESTDIR=/ && rm %s/lib/libgcdump*.so*", source, prefix,
                  prefix));
    check_the_main_job(source, prefix, "--static --cflags --libs");
}

TEST_MAIN(CASE(the_tarball_installs_all_that_a_user_and_an_embedder_need_and_uninstalls_it),
          CASE(a_clone_installs_and_its_static_library_is_enough_for_a_host))
