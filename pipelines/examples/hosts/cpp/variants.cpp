// Compiles a material's variants at run time, as an engine does: the modules come from memory and are parsed once, the
// material says which switches it has, and each combination of them is compiled on a thread of its own.
//
//     c++ -std=c++17 -pthread variants.cpp $(pkg-config --cflags --libs kiln) -o variants
//     ./variants ../../material out

#include <kiln.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <iterator>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace fs = std::filesystem;

namespace {

struct Free {
    void operator()(kiln_library *handle) const { kiln_library_free(handle); }
    void operator()(kiln_compiler *handle) const { kiln_compiler_free(handle); }
    void operator()(kiln_program *handle) const { kiln_program_free(handle); }
    void operator()(kiln_options *handle) const { kiln_options_free(handle); }
    void operator()(kiln_output *handle) const { kiln_output_free(handle); }
    void operator()(kiln_messages *handle) const { kiln_messages_free(handle); }
};

template <class T> using Owned = std::unique_ptr<T, Free>;

using Defines = std::map<std::string, std::string>;

void check(kiln_status status) {
    if (status != KILN_OK) throw std::runtime_error(std::string(kiln_status_text(status)) + "\n");
}

// Calls a function whose last parameters take its result and its messages. Errors are thrown, and warnings shown.
template <class T, class Function, class... Args> Owned<T> make(Function function, Args... args) {
    T *result = nullptr;
    kiln_messages *said = nullptr;
    const kiln_status status = function(args..., &result, &said);
    const Owned<kiln_messages> messages(said);
    if (status != KILN_OK) throw std::runtime_error(kiln_messages_text(said));
    std::cerr << kiln_messages_text(said);
    return Owned<T>(result);
}

// An engine would have these bytes from its own archive.
std::string read_asset(const fs::path &path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path.string() + "\n");
    return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

Owned<kiln_compiler> compiler_with_modules(const fs::path &folder) {
    const Owned<kiln_library> library(kiln_library_new());
    for (const fs::directory_entry &file : fs::directory_iterator(folder)) {
        const std::string name = file.path().filename().string(), bytes = read_asset(file.path());
        check(kiln_library_add_source(library.get(), name.c_str(), bytes.data(), bytes.size()));
    }
    Owned<kiln_compiler> compiler(kiln_compiler_new());
    check(kiln_compiler_set_library(compiler.get(), library.get()));
    return compiler;
}

// Every combination of the material's bool options.
std::vector<Defines> list_variants(const kiln_compiler *compiler, const kiln_program *material) {
    const auto options = make<kiln_options>(kiln_list_options, compiler, material);
    std::vector<Defines> variants(1);
    for (size_t index = 0; const kiln_option *option = kiln_options_get(options.get(), index); index++) {
        const std::string type = option->type ? option->type : "?";
        std::cout << "option " << option->name << ": " << type << " = "
                  << (option->default_value ? option->default_value : "?") << "\n";
        if (type != "bool") continue;
        std::vector<Defines> doubled;
        for (Defines defines : variants) {
            for (const char *value : {"false", "true"}) {
                defines[option->name] = value;
                doubled.push_back(defines);
            }
        }
        variants = std::move(doubled);
    }
    return variants;
}

Owned<kiln_output> compile(const kiln_compiler *base, const kiln_program *material, const Defines &defines) {
    const Owned<kiln_compiler> compiler(kiln_compiler_clone(base));
    for (const auto &[name, value] : defines) check(kiln_compiler_define(compiler.get(), name.c_str(), value.c_str()));
    return make<kiln_output>(kiln_build, compiler.get(), material, KILN_EMIT_SPIRV);
}

void run(const fs::path &assets, const fs::path &out) {
    const auto compiler = compiler_with_modules(assets / "modules");
    const std::string source = read_asset(assets / "material.nzsl");
    const auto material =
        make<kiln_program>(kiln_parse_source, compiler.get(), "material.nzsl", source.data(), source.size());

    const std::vector<Defines> variants = list_variants(compiler.get(), material.get());
    std::vector<std::future<Owned<kiln_output>>> jobs;
    for (const Defines &defines : variants)
        jobs.push_back(std::async(std::launch::async, compile, compiler.get(), material.get(), defines));

    fs::create_directories(out);
    for (size_t index = 0; index < jobs.size(); index++) {
        const Owned<kiln_output> output = jobs[index].get();
        // An engine would hand the code to vkCreateShaderModule, and build its layouts from kiln_output_reflection.
        const std::string name = std::to_string(index) + ".spv";
        std::ofstream file(out / name, std::ios::binary);
        file.write(static_cast<const char *>(kiln_output_code(output.get())),
                   static_cast<std::streamsize>(kiln_output_size(output.get())));
        if (!file.flush()) throw std::runtime_error("cannot write " + (out / name).string() + "\n");
        std::cout << name;
        for (const auto &[option, value] : variants[index]) std::cout << " " << option << "=" << value;
        std::cout << "\n";
    }
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 3) {
        std::cerr << "usage: variants MATERIAL_FOLDER OUTPUT_FOLDER\n";
        return 2;
    }
    try {
        run(argv[1], argv[2]);
    } catch (const std::exception &error) {
        std::cerr << error.what();
        return 1;
    }
}
