/* Compiles a shader's variants through the C API, checks each against the `kiln` tool's bytes, and times it.
 *
 *     variants BUILT COUNT THREADS SHADER MODULE...
 *
 * BUILT is the folder that `kiln --variants --emit spirv` wrote. Its rows take turns until COUNT are compiled. A time
 * covers all that a host does for a variant: the compiler's clone, the defines, the build and the frees. The reflection's
 * JSON is timed apart. Memory is measured once each row has been compiled, and again at the end. glibc's heap is
 * Kiln's only in a debug build.
 */

#define _GNU_SOURCE
#include <kiln.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { MOST_ROWS = 4096, MOST_DEFINES = 64, MOST_THREADS = 64 };

typedef struct {
    char *bytes;
    size_t size;
} File;

typedef struct {
    const char *label;
    File code, reflection;
    const char *names[MOST_DEFINES], *values[MOST_DEFINES];
    int define_count;
} Row;

static Row rows[MOST_ROWS];
static int row_count, thread_count, count;
static kiln_compiler *base;
static kiln_program *program;
/* Of each compilation, in microseconds. */
static double *wall_times, *cpu_times, *json_times;

static void fail(const char *what, const char *detail) {
    fprintf(stderr, "variants: %s: %s\n", what, detail);
    exit(1);
}

static File read_file(const char *path) {
    FILE *stream = fopen(path, "rb");
    if (!stream || fseek(stream, 0, SEEK_END) != 0) fail("cannot read", path);
    File file = {NULL, (size_t)ftell(stream)};
    file.bytes = calloc(file.size + 1, 1);
    rewind(stream);
    if (fread(file.bytes, 1, file.size, stream) != file.size) fail("cannot read", path);
    fclose(stream);
    return file;
}

static File read_in(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return read_file(path);
}

/* The rows point into `index`. */
static void read_rows(const char *folder, char *index) {
    strsep(&index, "\n");
    for (char *line; (line = strsep(&index, "\n")) && *line && row_count < MOST_ROWS;) {
        Row *row = &rows[row_count++];
        row->label = strsep(&line, "\t");
        row->code = read_in(folder, strsep(&line, "\t"));
        row->reflection = read_in(folder, strsep(&line, "\t"));
        for (char *word; (word = strsep(&line, " ")) && *word && row->define_count < MOST_DEFINES;) {
            row->names[row->define_count] = strsep(&word, "=");
            row->values[row->define_count++] = word ? word : "true";
        }
    }
    if (row_count == 0) fail("there are no rows", folder);
}

static double microseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void compile(int turn) {
    const Row *row = &rows[turn % row_count];
    double wall = microseconds(CLOCK_MONOTONIC), cpu = microseconds(CLOCK_THREAD_CPUTIME_ID);
    kiln_compiler *compiler = kiln_compiler_clone(base);
    for (int i = 0; i < row->define_count; i++) kiln_compiler_define(compiler, row->names[i], row->values[i]);
    kiln_output *output;
    kiln_messages *messages;
    if (kiln_build(compiler, program, KILN_EMIT_SPIRV, &output, &messages) != KILN_OK)
        fail(row->label, kiln_messages_text(messages));
    if (kiln_output_size(output) != row->code.size || memcmp(kiln_output_code(output), row->code.bytes, row->code.size))
        fail(row->label, "the code is not the tool's");

    double json = microseconds(CLOCK_MONOTONIC);
    if (strcmp(kiln_output_reflection(output), row->reflection.bytes)) fail(row->label, "the reflection is not the tool's");
    json_times[turn] = json = microseconds(CLOCK_MONOTONIC) - json;

    kiln_messages_free(messages);
    kiln_output_free(output);
    kiln_compiler_free(compiler);
    cpu_times[turn] = microseconds(CLOCK_THREAD_CPUTIME_ID) - cpu - json;
    wall_times[turn] = microseconds(CLOCK_MONOTONIC) - wall - json;
}

static void *work(void *first) {
    for (int turn = *(int *)first; turn < count; turn += thread_count) compile(turn);
    return NULL;
}

/* Gives the bytes that the heap has in use afterwards. */
static size_t run(int compilations) {
    pthread_t threads[MOST_THREADS];
    int firsts[MOST_THREADS];
    count = compilations;
    for (int i = 0; i < thread_count; i++) {
        firsts[i] = i;
        if (pthread_create(&threads[i], NULL, work, &firsts[i]) != 0) fail("cannot start", "a thread");
    }
    for (int i = 0; i < thread_count; i++) pthread_join(threads[i], NULL);
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static double peak_mebibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static int compare(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

/* Of every `step`th time, from `first` on. */
static double median(const double *times, int first, int step) {
    double *chosen = malloc(sizeof(double) * (size_t)count);
    size_t length = 0;
    for (int turn = first; turn < count; turn += step) chosen[length++] = times[turn];
    qsort(chosen, length, sizeof(double), compare);
    double middle = chosen[length / 2];
    free(chosen);
    return middle;
}

int main(int argc, char **argv) {
    if (argc < 5) fail("usage", "variants BUILT COUNT THREADS SHADER MODULE...");
    File index = read_in(argv[1], "index.tsv");
    read_rows(argv[1], index.bytes);
    int wanted = atoi(argv[2]);
    thread_count = atoi(argv[3]);
    if (wanted < row_count || thread_count < 1 || thread_count > MOST_THREADS) fail("out of range", "COUNT or THREADS");

    kiln_library *library = kiln_library_new();
    for (int i = 5; i < argc; i++) {
        File module = read_file(argv[i]);
        kiln_library_add_source(library, argv[i], module.bytes, module.size);
        free(module.bytes);
    }
    base = kiln_compiler_new();
    kiln_compiler_set_library(base, library);
    kiln_messages *messages;
    if (kiln_parse_file(base, argv[4], &program, &messages) != KILN_OK) fail(argv[4], kiln_messages_text(messages));

    wall_times = calloc((size_t)wanted, sizeof(double));
    cpu_times = calloc((size_t)wanted, sizeof(double));
    json_times = calloc((size_t)wanted, sizeof(double));
    size_t heap_before = run(row_count);
    double peak_before = peak_mebibytes();
    size_t heap_after = run(wanted);

    printf("%d compilations on %d thread%s gave the tool's bytes\n", count, thread_count, thread_count > 1 ? "s" : "");
    printf("  glibc's heap in use: %zu bytes before, %zu after\n", heap_before, heap_after);
    printf("  peak resident size: %.1f MiB before, %.1f after\n", peak_before, peak_mebibytes());
    printf("  %-38s %8s %8s %8s\n", "median", "ms", "CPU ms", "JSON ms");
    for (int i = 0; i < row_count; i++) {
        double wall = median(wall_times, i, row_count), cpu = median(cpu_times, i, row_count);
        printf("  %-38s %8.3f %8.3f %8.3f\n", rows[i].label, wall / 1e3, cpu / 1e3, median(json_times, i, row_count) / 1e3);
        free(rows[i].code.bytes);
        free(rows[i].reflection.bytes);
    }

    free(wall_times);
    free(cpu_times);
    free(json_times);
    free(index.bytes);
    kiln_program_free(program);
    kiln_compiler_free(base);
    kiln_library_free(library);
    return 0;
}
