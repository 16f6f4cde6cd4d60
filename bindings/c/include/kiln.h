/* Kiln's compiler, for C99 and C++: NZSL, WGSL, WESL, GLSL and SPIR-V to SPIR-V, WGSL, PTX, GLSL, HLSL and MSL.
 *
 *     kiln_compiler *compiler = kiln_compiler_new();
 *     kiln_program *program = NULL;
 *     kiln_output *output = NULL;
 *     kiln_messages *messages = NULL;
 *     if (kiln_parse_file(compiler, "blur.nzsl", &program, &messages) == KILN_OK)
 *         kiln_build(compiler, program, KILN_EMIT_SPIRV, &output, &messages);
 *     fputs(kiln_messages_text(messages), stderr);
 *
 * Ownership. You own each handle that you are given, and end it with its `_free`, which takes NULL too. Handles may be
 * freed in any order. Kiln copies all that it keeps of your strings and bytes. A pointer that Kiln returns into a
 * handle lasts as long as that handle.
 *
 * Failures. A call that fails changes no handle, and sets its result to NULL. Nothing unwinds into the caller, or is
 * written to stderr. Only running out of memory ends the process. A function that returns no status treats a NULL
 * handle as an empty one.
 *
 * Text. Strings are UTF-8 and end in NUL, paths too. Sources are bytes with a size.
 *
 * Threads. Any number of threads may use a handle at once through pointers to const. A call that takes it without
 * const needs it for itself. Kiln works on a stack of its own, so the caller's may be small.
 */

#ifndef KILN_H
#define KILN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses ---- */

typedef int32_t kiln_status;
enum {
    KILN_OK = 0,
    /* The input is wrong, or the target cannot express it. The messages say how. */
    KILN_FAILED = 1,
    /* A flag or a define is malformed. */
    KILN_WRONG_FLAG = 2,
    /* A bug in Kiln. The messages name the pass, and all handles can still be used. */
    KILN_INTERNAL_ERROR = 3,
    /* An argument that may not be NULL is. */
    KILN_NULL_POINTER = 4,
    /* A string is not UTF-8. */
    KILN_INVALID_UTF8 = 5,
    /* A number is none of its type's constants, or a size is larger than any object. */
    KILN_OUT_OF_RANGE = 6
};

/* A few words on any status. The string is static. */
const char *kiln_status_text(kiln_status status);

/* The library's version, such as "0.1.0". The string is static. */
const char *kiln_version(void);

/* ---- Messages ---- */

/* The errors, warnings and remarks of one call.
 *
 * A parameter `kiln_messages **messages` may be NULL, if you want none. Otherwise the call sets `*messages`: to NULL
 * if it has nothing to say, or else to a handle for you to free. It does not read or free what was there.
 */
typedef struct kiln_messages kiln_messages;

typedef int32_t kiln_severity;
enum {
    /* Of notes. */
    KILN_SEVERITY_HELP = 0,
    KILN_SEVERITY_NOTE = 1,
    /* Of diagnostics. */
    KILN_SEVERITY_REMARK = 2,
    KILN_SEVERITY_WARNING = 3,
    KILN_SEVERITY_ERROR = 4,
    KILN_SEVERITY_INTERNAL_ERROR = 5
};

/* A range of a source. Lines and columns count from 1, columns count characters, and the end is just past the last. */
typedef struct kiln_place {
    /* NULL, and the rest 0, if there is no place. */
    const char *file;
    uint32_t line, column, end_line, end_column;
} kiln_place;

typedef struct kiln_note {
    kiln_severity severity;
    const char *message;
    kiln_place place;
} kiln_note;

/* A later version may add members at the end. */
typedef struct kiln_diagnostic {
    kiln_severity severity;
    /* Such as "E0412". A code keeps its meaning in every release. */
    const char *code;
    const char *message;
    kiln_place place;
    const kiln_note *notes;
    size_t note_count;
} kiln_diagnostic;

/* All of them as the `kiln` tool shows them, with source lines. Never NULL. */
const char *kiln_messages_text(const kiln_messages *messages);

size_t kiln_messages_count(const kiln_messages *messages);

/* NULL past the last. */
const kiln_diagnostic *kiln_messages_get(const kiln_messages *messages, size_t index);

void kiln_messages_free(kiln_messages *messages);

/* What a diagnostic's code means, as Markdown. Like snprintf, this returns the whole length without the NUL, and
 * writes at most `capacity` bytes with it. For an unknown code the length is 0. `buffer` may be NULL. */
size_t kiln_explain(const char *code, char *buffer, size_t capacity);

/* ---- Libraries ---- */

/* What shaders may import and include: NZSL's modules, as text or as `kparse` saved them, WESL's modules and GLSL's
 * headers. Each is read and parsed once, when it is first needed, for all compilers and threads.
 *
 * Sources override paths, and of two sources or two paths the later overrides the earlier. The loader comes last.
 */
typedef struct kiln_library kiln_library;

/* Never NULL. */
kiln_library *kiln_library_new(void);

/* Adds a file from memory, in place of any of that name. An NZSL module goes by its `module` line. For WESL and GLSL,
 * `name` is a path, such as "noise/perlin.wesl". `bytes` may be NULL if `size` is 0. */
kiln_status kiln_library_add_source(kiln_library *library, const char *name, const void *bytes, size_t size);

/* Adds a folder or a file, in any form that `-M` takes. If it does not exist, compilations fail. */
kiln_status kiln_library_add_path(kiln_library *library, const char *path);

typedef int32_t kiln_request;
enum {
    /* An NZSL module by its name, such as "Engine.Lighting". */
    KILN_REQUEST_MODULE = 0,
    /* A WESL module or a GLSL header by its path, such as "noise/perlin.wesl". */
    KILN_REQUEST_FILE = 1
};

/* Where a loader puts what it has. It and `name` last only until the loader returns. */
typedef struct kiln_answer kiln_answer;

/* Calls `kiln_answer_give` or `kiln_answer_fail`, or neither if it has no such thing.
 *
 * It runs on the thread that compiles, so perhaps on several at once, with no lock held and on Kiln's stack. It may
 * call Kiln, but must return: no exception and no longjmp may leave it. What it gives is kept, and is asked for again
 * only by a thread that was asking at the same time.
 */
typedef void (*kiln_loader)(void *user_data, kiln_request request, const char *name, kiln_answer *answer);

/* Sets the loader for what nothing else has. Unless it is NULL, `release` is called once with `user_data`, by whichever
 * thread frees or changes the last library or compiler that has this loader. After a failure it is not called. */
kiln_status kiln_library_set_loader(kiln_library *library, kiln_loader loader, void *user_data,
                                    void (*release)(void *user_data));

/* Gives a copy of the bytes. */
kiln_status kiln_answer_give(kiln_answer *answer, const void *bytes, size_t size);

/* Fails the compilation, with this reason in its message. */
kiln_status kiln_answer_fail(kiln_answer *answer, const char *reason);

void kiln_library_free(kiln_library *library);

/* ---- Compilers ---- */

/* Settings. They are the flags of the `kiln` tool, and give the same bytes. Of two that disagree, the later counts. */
typedef struct kiln_compiler kiln_compiler;

/* With the tool's defaults. Never NULL. */
kiln_compiler *kiln_compiler_new(void);

/* A copy, which is cheap: make one for each variant. It shares what the library has parsed. NULL only for NULL. */
kiln_compiler *kiln_compiler_clone(const kiln_compiler *compiler);

/* Takes modules and headers from `library` as it is now. Later additions to it reach no compiler that has it already.
 * With a library, a source in memory finds the files beside it there, and not on disk. */
kiln_status kiln_compiler_set_library(kiln_compiler *compiler, const kiln_library *library);

/* Sets an option, an override, a WESL flag or constant, or a GLSL macro, as `-D name=value` does. */
kiln_status kiln_compiler_define(kiln_compiler *compiler, const char *name, const char *value);

/* Adds any of the stages' flags, such as {"-O1", "--env", "vulkan1.3"}. A folder of `-M` is read again for each
 * compilation, which suits hot reload, and overrides the library. */
kiln_status kiln_compiler_add_flags(kiln_compiler *compiler, const char *const *flags, size_t count,
                                    kiln_messages **messages);

void kiln_compiler_free(kiln_compiler *compiler);

/* ---- Programs ---- */

/* A parsed shader, which any compiler can build any number of times. */
typedef struct kiln_program kiln_program;

/* Parses NZSL, WGSL, WESL, GLSL, SPIR-V or Kiln's IR. `name` is for messages, and its extension tells the language
 * unless `--lang` does. Imports and warnings wait for a build. */
kiln_status kiln_parse_source(const kiln_compiler *compiler, const char *name, const void *bytes, size_t size,
                              kiln_program **program, kiln_messages **messages);

kiln_status kiln_parse_file(const kiln_compiler *compiler, const char *path, kiln_program **program,
                            kiln_messages **messages);

void kiln_program_free(kiln_program *program);

/* ---- Options ---- */

/* What a define can set in a program and in all that it imports. */
typedef struct kiln_options kiln_options;

typedef int32_t kiln_option_kind;
enum {
    /* NZSL's `option`. */
    KILN_OPTION = 0,
    /* WGSL's `override`, or a specialisation constant. */
    KILN_OPTION_OVERRIDE = 1,
    /* A name that WESL's `@if` tests. */
    KILN_OPTION_FLAG = 2,
    /* WESL's `constants::NAME`. */
    KILN_OPTION_CONSTANT = 3,
    /* A name that a condition of GLSL's preprocessor tests. */
    KILN_OPTION_MACRO = 4
};

/* A later version may add members at the end. */
typedef struct kiln_option {
    const char *name;
    kiln_option_kind kind;
    /* As NZSL spells it: "bool", "u32", "vec3[f32]", or the name of an enum. NULL if it is not known. */
    const char *type;
    /* As `kiln_compiler_define` takes it. NULL if it has none. */
    const char *default_value;
    /* Those of an enum. */
    const char *const *variants;
    size_t variant_count;
} kiln_option;

/* Lists them, and makes no code. */
kiln_status kiln_list_options(const kiln_compiler *compiler, const kiln_program *program, kiln_options **options,
                              kiln_messages **messages);

size_t kiln_options_count(const kiln_options *options);

/* NULL past the last. */
const kiln_option *kiln_options_get(const kiln_options *options, size_t index);

void kiln_options_free(kiln_options *options);

/* ---- Building ---- */

/* What to compile to, as `--emit` says. */
typedef int32_t kiln_emit;
enum {
    KILN_EMIT_SPIRV = 0,
    KILN_EMIT_WGSL = 1,
    KILN_EMIT_PTX = 2,
    KILN_EMIT_MSL = 3,
    KILN_EMIT_HLSL = 4,
    /* The one entry point of `--stage` or `--entry`. */
    KILN_EMIT_GLSL = 5,
    /* The interface as the source declares it: as JSON, or as declarations in Rust or in C. */
    KILN_EMIT_JSON = 6,
    KILN_EMIT_RUST = 7,
    KILN_EMIT_C = 8,
    /* The optimised module: as RON, or in binary. */
    KILN_EMIT_IR = 9,
    KILN_EMIT_BINARY_IR = 10
};

typedef struct kiln_output kiln_output;

/* After KILN_OK, the messages are warnings and remarks. */
kiln_status kiln_build(const kiln_compiler *compiler, const kiln_program *program, kiln_emit emit,
                       kiln_output **output, kiln_messages **messages);

/* Compiles several programs to one output. */
kiln_status kiln_build_linked(const kiln_compiler *compiler, const kiln_program *const *programs, size_t count,
                              kiln_emit emit, kiln_output **output, kiln_messages **messages);

/* The code. It is aligned for SPIR-V's words, and a NUL follows it, so that text is a string. */
const void *kiln_output_code(const kiln_output *output);

/* In bytes, without that NUL. */
size_t kiln_output_size(const kiln_output *output);

/* The interface of the code, as the JSON that `--reflect` writes. The first call makes the text. Never NULL. */
const char *kiln_output_reflection(const kiln_output *output);

/* The files on disk that it was made from. The output is stale once one of them changes. */
size_t kiln_output_dependency_count(const kiln_output *output);

/* NULL past the last. */
const char *kiln_output_dependency(const kiln_output *output, size_t index);

void kiln_output_free(kiln_output *output);

#ifdef __cplusplus
}
#endif

#endif
