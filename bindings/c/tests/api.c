/* Calls all of kiln.h, rightly and wrongly, on a thread with the least stack there is. It prints each test's name. */

#define _POSIX_C_SOURCE 200809L
#include <kiln.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (void)(printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define SAME(text, expected) CHECK((text) && strcmp(text, expected) == 0)
#define HAS(text, part) CHECK(strstr(text, part))

static const char LIB[] = "[nzsl_version(\"1.1\")] module Lib; option Rows: u32 = 2; [export] const Size = 8 * Rows;";
static const char MAIN[] = "[nzsl_version(\"1.1\"), feature(kiln)] module; import Size from Lib;\n"
                           "enum Mode { Fast, Exact } option Chosen: Mode = Mode.Exact;\n"
                           "[entry(compute), workgroup(Size, 1, 1)] fn Main() {}";

static kiln_program *parse(const kiln_compiler *compiler, const char *name, const char *text) {
    kiln_program *program;
    CHECK(kiln_parse_source(compiler, name, text, strlen(text), &program, NULL) == KILN_OK);
    return program;
}

/* Frees `library`, which the compiler outlives. */
static kiln_compiler *compiler_of(kiln_library *library) {
    kiln_compiler *compiler = kiln_compiler_new();
    CHECK(kiln_compiler_set_library(compiler, library) == KILN_OK);
    kiln_library_free(library);
    return compiler;
}

static kiln_compiler *compiler_with(const char *lib) {
    kiln_library *library = kiln_library_new();
    CHECK(kiln_library_add_source(library, "lib.nzsl", lib, strlen(lib)) == KILN_OK);
    return compiler_of(library);
}

/* Checks the status, and that the WGSL or else the messages have `words`. */
static void expect(const kiln_compiler *compiler, const char *name, const char *text, kiln_status status, const char *words) {
    kiln_program *program = parse(compiler, name, text);
    kiln_output *output;
    kiln_messages *messages;
    CHECK(kiln_build(compiler, program, KILN_EMIT_WGSL, &output, &messages) == status);
    CHECK(!output == (status != KILN_OK) && !messages == (status == KILN_OK));
    HAS(output ? (const char *)kiln_output_code(output) : kiln_messages_text(messages), words);
    kiln_program_free(program);
    kiln_output_free(output);
    kiln_messages_free(messages);
}

static void every_output(void) {
    static const char *const starts[] = {"\x03\x02\x23\x07", "@compute", ".entry Main", "kernel void", "[numthreads(16", "#version 450",
                                         "\"entry_points\"", "pub const MAIN_ENTRY", "MAIN_ENTRY \"Main\"", "Kiln(version", "\x89KIR"};
    kiln_compiler *compiler = compiler_with(LIB);
    kiln_program *program = parse(compiler, "main.nzsl", MAIN);
    for (kiln_emit emit = KILN_EMIT_SPIRV; emit <= KILN_EMIT_BINARY_IR; emit++) {
        kiln_output *output;
        CHECK(kiln_build(compiler, program, emit, &output, NULL) == KILN_OK);
        const char *code = kiln_output_code(output);
        HAS(code, starts[emit]);
        CHECK((uintptr_t)code % 4 == 0 && code[kiln_output_size(output)] == 0);
        CHECK(emit == KILN_EMIT_SPIRV || emit == KILN_EMIT_BINARY_IR || strlen(code) == kiln_output_size(output));
        HAS(kiln_output_reflection(output), "\"name\": \"Rows\"");
        CHECK(kiln_output_reflection(output) == kiln_output_reflection(output));
        CHECK(kiln_output_dependency_count(output) == 0);
        kiln_output_free(output);
    }
    kiln_compiler_free(compiler);
    kiln_program_free(program);
}

static void defines_and_flags(void) {
    kiln_compiler *base = compiler_with(LIB), *variant = kiln_compiler_clone(base);
    CHECK(kiln_compiler_define(variant, "Rows", "3") == KILN_OK);
    expect(variant, "main.nzsl", MAIN, KILN_OK, "size(24");
    expect(base, "main.nzsl", MAIN, KILN_OK, "size(16");

    const char *flags[] = {"-D", "Rows=4", "--bounds", "loose"};
    kiln_messages *messages;
    CHECK(kiln_compiler_add_flags(variant, flags, 4, &messages) == KILN_WRONG_FLAG);
    HAS(kiln_messages_text(messages), "safe, unchecked");
    kiln_messages_free(messages);
    CHECK(kiln_compiler_define(variant, "", "1") == KILN_WRONG_FLAG);
    expect(variant, "main.nzsl", MAIN, KILN_OK, "size(24");
    CHECK(kiln_compiler_add_flags(variant, flags, 2, &messages) == KILN_OK && !messages);
    expect(variant, "main.nzsl", MAIN, KILN_OK, "size(32");
    CHECK(kiln_compiler_define(variant, "Rowz", "1") == KILN_OK);
    expect(variant, "main.nzsl", MAIN, KILN_FAILED, "did you mean `Rows`?");
    kiln_compiler_free(base);
    kiln_compiler_free(variant);
}

static kiln_options *options_of(const char *name, const char *text) {
    kiln_compiler *compiler = compiler_with(LIB);
    kiln_program *program = parse(compiler, name, text);
    kiln_options *options;
    CHECK(kiln_list_options(compiler, program, &options, NULL) == KILN_OK);
    kiln_compiler_free(compiler);
    kiln_program_free(program);
    return options;
}

static void options(void) {
    kiln_options *all = options_of("main.nzsl", MAIN);
    CHECK(kiln_options_count(all) == 2 && !kiln_options_get(all, 2));
    const kiln_option *rows = kiln_options_get(all, 0), *chosen = kiln_options_get(all, 1);
    SAME(rows->name, "Rows"), SAME(rows->type, "u32"), SAME(rows->default_value, "2");
    CHECK(rows->kind == KILN_OPTION && rows->variant_count == 0 && chosen->variant_count == 2);
    SAME(chosen->default_value, "Exact"), SAME(chosen->variants[0], "Fast"), SAME(chosen->variants[1], "Exact");
    kiln_options_free(all);

    all = options_of("a.wesl", "@if(F) const c = constants::C; override n: u32; @compute @workgroup_size(n) fn f() {}");
    CHECK(kiln_options_get(all, 0)->kind == KILN_OPTION_FLAG && kiln_options_get(all, 1)->kind == KILN_OPTION_CONSTANT);
    CHECK(kiln_options_get(all, 2)->kind == KILN_OPTION_OVERRIDE);
    CHECK(!kiln_options_get(all, 1)->type && !kiln_options_get(all, 2)->default_value);
    kiln_options_free(all);

    all = options_of("a.comp", "#version 450\n#ifdef M\n#endif\nvoid main() {}");
    CHECK(kiln_options_get(all, 0)->kind == KILN_OPTION_MACRO);
    kiln_options_free(all);
}

static void diagnostics(void) {
    kiln_compiler *compiler = kiln_compiler_new();
    const char wrong[] = "\xef\xbb\xbf// \xc3\xa9\r\nfn f() { let caf\xc3\xa9 = 1; let x = cafe; }";
    kiln_program *program = (kiln_program *)compiler;
    kiln_messages *messages;
    CHECK(kiln_parse_source(compiler, "a.wgsl", wrong, strlen(wrong), &program, &messages) == KILN_FAILED && !program);
    CHECK(kiln_messages_count(messages) == 1 && !kiln_messages_get(messages, 1));
    const kiln_diagnostic *error = kiln_messages_get(messages, 0);
    CHECK(error->severity == KILN_SEVERITY_ERROR && error->note_count == 1);
    SAME(error->place.file, "a.wgsl");
    CHECK(error->place.line == 2 && error->place.column == 32 && error->place.end_line == 2 && error->place.end_column == 36);
    HAS(error->message, "`cafe`");
    CHECK(error->notes[0].severity == KILN_SEVERITY_HELP && !error->notes[0].place.file);
    SAME(error->notes[0].message, "did you mean `caf\xc3\xa9`?");
    HAS(kiln_messages_text(messages), "let x = cafe;");

    char start[8];
    size_t length = kiln_explain(error->code, start, sizeof start);
    char *whole = malloc(length + 1);
    CHECK(length > sizeof start && kiln_explain(error->code, whole, length + 1) == length && strlen(whole) == length);
    CHECK(strlen(start) == 7 && strncmp(start, whole, 7) == 0 && kiln_explain(error->code, NULL, 0) == length);
    CHECK(kiln_explain("E9999", start, sizeof start) == 0 && start[0] == 0 && kiln_explain(NULL, NULL, 9) == 0);
    free(whole);
    kiln_messages_free(messages);

    kiln_output *output;
    program = parse(compiler, "empty.wgsl", "");
    CHECK(kiln_build(compiler, program, KILN_EMIT_SPIRV, &output, &messages) == KILN_OK);
    CHECK(kiln_messages_get(messages, 0)->severity == KILN_SEVERITY_WARNING);
    SAME(kiln_messages_get(messages, 0)->code, "W0700");
    kiln_messages_free(messages);
    kiln_output_free(output);
    kiln_program_free(program);
    kiln_compiler_free(compiler);
}

typedef struct {
    int requests, releases;
} Counts;

static void load(void *counts, kiln_request request, const char *name, kiln_answer *answer) {
    ((Counts *)counts)->requests++;
    if (request == KILN_REQUEST_MODULE && strcmp(name, "Lib") == 0) {
        /* A loader may compile too. */
        kiln_compiler *inner = compiler_with(LIB);
        expect(inner, "main.nzsl", MAIN, KILN_OK, "size(16");
        kiln_compiler_free(inner);
        CHECK(kiln_answer_give(answer, LIB, sizeof LIB) == KILN_OK);
    }
    if (request == KILN_REQUEST_FILE && strcmp(name, "sizes/grid.wesl") == 0) kiln_answer_give(answer, "const n = 5;", 12);
    if (strcmp(name, "Locked") == 0) CHECK(kiln_answer_fail(answer, "the pack is locked") == KILN_OK);
    if (strcmp(name, "Null") == 0) CHECK(kiln_answer_give(answer, NULL, 1) == KILN_NULL_POINTER);
}

static void release(void *counts) { ((Counts *)counts)->releases++; }

static void loader(void) {
    Counts counts = {0, 0};
    kiln_library *library = kiln_library_new();
    CHECK(kiln_library_set_loader(NULL, load, &counts, release) == KILN_NULL_POINTER);
    CHECK(kiln_library_set_loader(library, NULL, &counts, release) == KILN_NULL_POINTER);
    CHECK(kiln_library_set_loader(library, load, &counts, release) == KILN_OK);
    kiln_compiler *compiler = compiler_of(library);
    expect(compiler, "main.nzsl", MAIN, KILN_OK, "size(16");
    expect(compiler, "main.nzsl", MAIN, KILN_OK, "size(16");
    CHECK(counts.requests == 1);
    expect(compiler, "a.wesl", "@compute @workgroup_size(sizes::grid::n) fn f() {}", KILN_OK, "size(5");
    expect(compiler, "a.nzsl", "[nzsl_version(\"1.1\")] module; import Locked;", KILN_FAILED, "the pack is locked");
    expect(compiler, "a.nzsl", "[nzsl_version(\"1.1\")] module; import Null;", KILN_FAILED, "answer is malformed");
    expect(compiler, "a.nzsl", "[nzsl_version(\"1.1\")] module; import Other;", KILN_FAILED, "is not found");
    CHECK(counts.releases == 0);
    kiln_compiler_free(compiler);
    CHECK(counts.releases == 1);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void files_and_linking(void) {
    write_file("lib.nzsl", LIB);
    write_file("m\xc3\xa4in.nzsl", MAIN);
    kiln_library *library = kiln_library_new();
    CHECK(kiln_library_add_path(library, "lib.nzsl") == KILN_OK);
    kiln_compiler *compiler = compiler_of(library);
    kiln_program *first, *second = parse(compiler, "b.wgsl", "@compute @workgroup_size(3) fn other() {}");
    CHECK(kiln_parse_file(compiler, "missing.nzsl", &first, NULL) == KILN_FAILED);
    CHECK(kiln_parse_file(compiler, "m\xc3\xa4in.nzsl", &first, NULL) == KILN_OK);

    const kiln_program *both[] = {first, second};
    kiln_output *output;
    CHECK(kiln_build_linked(compiler, both, 2, KILN_EMIT_WGSL, &output, NULL) == KILN_OK);
    HAS(kiln_output_code(output), "fn Main"), HAS(kiln_output_code(output), "fn other");
    CHECK(kiln_output_dependency_count(output) == 2 && !kiln_output_dependency(output, 2));
    SAME(kiln_output_dependency(output, 0), "m\xc3\xa4in.nzsl"), SAME(kiln_output_dependency(output, 1), "lib.nzsl");
    kiln_output_free(output);
    kiln_program_free(first);
    kiln_program_free(second);
    kiln_compiler_free(compiler);
}

static void wrong_arguments(void) {
    kiln_library *library = kiln_library_new();
    kiln_compiler *compiler = kiln_compiler_new();
    kiln_program *program = parse(compiler, "a.wgsl", ""), *no_program;
    kiln_output *output;
    kiln_options *listed;
    kiln_messages *messages;

    CHECK(kiln_library_add_source(NULL, "a", "", 0) == KILN_NULL_POINTER);
    CHECK(kiln_library_add_source(library, NULL, "", 0) == KILN_NULL_POINTER);
    CHECK(kiln_library_add_source(library, "a", NULL, 1) == KILN_NULL_POINTER);
    CHECK(kiln_library_add_source(library, "a", "", (size_t)-1) == KILN_OUT_OF_RANGE);
    CHECK(kiln_library_add_source(library, "a", NULL, 0) == KILN_OK);
    CHECK(kiln_library_add_path(library, "\xff") == KILN_INVALID_UTF8);
    CHECK(kiln_answer_give(NULL, "", 0) == KILN_NULL_POINTER && kiln_answer_fail(NULL, "") == KILN_NULL_POINTER);
    CHECK(kiln_compiler_set_library(compiler, NULL) == KILN_NULL_POINTER);
    CHECK(kiln_compiler_define(NULL, "a", "1") == KILN_NULL_POINTER);
    CHECK(kiln_compiler_define(compiler, "a", NULL) == KILN_NULL_POINTER);
    CHECK(kiln_compiler_define(compiler, "a", "\xc3") == KILN_INVALID_UTF8);
    CHECK(kiln_compiler_add_flags(compiler, NULL, 0, NULL) == KILN_OK);
    CHECK(kiln_parse_source(NULL, "a.wgsl", "", 0, &no_program, NULL) == KILN_NULL_POINTER && !no_program);
    CHECK(kiln_parse_source(compiler, "a.wgsl", "", 0, NULL, NULL) == KILN_NULL_POINTER);
    CHECK(kiln_parse_source(compiler, "a.spv", "\x03\x02\x23\x07\xff", 5, &no_program, NULL) == KILN_FAILED);
    CHECK(kiln_list_options(compiler, NULL, &listed, NULL) == KILN_NULL_POINTER && !listed);
    CHECK(kiln_build(compiler, program, -1, &output, NULL) == KILN_OUT_OF_RANGE && !output);
    CHECK(kiln_build(compiler, program, KILN_EMIT_BINARY_IR + 1, &output, NULL) == KILN_OUT_OF_RANGE);
    CHECK(kiln_build_linked(compiler, NULL, 0, KILN_EMIT_WGSL, &output, NULL) == KILN_FAILED);

    const kiln_program *one_missing[] = {program, NULL};
    CHECK(kiln_build_linked(compiler, one_missing, 2, KILN_EMIT_WGSL, &output, &messages) == KILN_NULL_POINTER);
    SAME(kiln_messages_get(messages, 0)->message, "`programs[1]` is NULL");
    kiln_messages_free(messages);

    SAME(kiln_messages_text(NULL), ""), SAME(kiln_output_reflection(NULL), ""), SAME(kiln_output_code(NULL), "");
    CHECK(kiln_messages_count(NULL) + kiln_options_count(NULL) + kiln_output_size(NULL) + kiln_output_dependency_count(NULL) == 0);
    CHECK(!kiln_messages_get(NULL, 0) && !kiln_options_get(NULL, 0) && !kiln_output_dependency(NULL, 0) && !kiln_compiler_clone(NULL));
    SAME(kiln_status_text(KILN_OUT_OF_RANGE), "a number is out of range"), SAME(kiln_status_text(-7), "an unknown status");
    kiln_library_free(NULL), kiln_compiler_free(NULL), kiln_program_free(NULL), kiln_options_free(NULL);
    kiln_library_free(library);
    kiln_compiler_free(compiler);
    kiln_program_free(program);
}

static void deep_nesting(void) {
    char *lib = calloc(1 << 16, 1);
    strcpy(lib, "[nzsl_version(\"1.1\")] module Lib; [export] const Size = ");
    for (int level = 0; level < 900; level++) strcat(lib, "- ");
    strcat(lib, "7;");
    kiln_compiler *compiler = compiler_with(lib);
    expect(compiler, "main.nzsl", MAIN, KILN_OK, "size(7");
    kiln_program_free(parse(compiler, "lib.nzsl", lib));

    /* A reflection nests as its types do. */
    strcpy(lib, "struct S0 { x: u32 }\n");
    for (int level = 1; level < 250; level++) sprintf(lib + strlen(lib), "struct S%d { x: S%d }\n", level, level - 1);
    strcat(lib, "@group(0) @binding(0) var<storage> deep: S249;");
    kiln_program *program = parse(compiler, "deep.wgsl", lib);
    kiln_output *output;
    CHECK(kiln_build(compiler, program, KILN_EMIT_JSON, &output, NULL) == KILN_OK);
    HAS(kiln_output_reflection(output), "\"S0\"");
    kiln_output_free(output);
    kiln_program_free(program);
    kiln_compiler_free(compiler);
    free(lib);
}

#define RUN(test) (test(), puts(#test))

static void *run_all(void *nothing) {
    RUN(every_output), RUN(defines_and_flags), RUN(options), RUN(diagnostics);
    RUN(loader), RUN(files_and_linking), RUN(wrong_arguments), RUN(deep_nesting);
    return nothing;
}

/* Its argument is the version that the library must have. */
int main(int argc, char **argv) {
    CHECK(argc == 2);
    SAME(kiln_version(), argv[1]);
    pthread_attr_t small;
    pthread_t thread;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &small, run_all, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return 0;
}
