#include "core/suite/run_report.hpp"

#include <crashlab/text.hpp>

#include "core/loader/calls.hpp"
#include "core/loader/loader.hpp"

namespace crashlab {
namespace {

struct Writing {
    const ForEachDigest& for_each;
    const fs::path& path;
    int file;
    std::string unwritten;
    std::exception_ptr error;

    void flush() { write_all(file, std::exchange(unwritten, {}), path.native()); }

    void add(std::string_view piece) noexcept {
        constexpr std::size_t block_size = std::size_t{64} << 10U;
        try {
            if (!error && unwritten.append(piece).size() >= block_size) {
                flush();
            }
        } catch (...) {
            error = std::current_exception();
        }
    }
};

} // namespace

void write_run_report(std::string_view format, const fs::path& path, const json::object& summary,
                      const ForEachDigest& for_each) {
    const auto plugin = load_run_format(format);
    const auto directory = fs::absolute(path).parent_path();
    fs::create_directories(directory);
    auto told = summary;
    if (const auto output = text_at(summary, "output"); !output.empty()) {
        told["output_from_report"] = to_utf8(fs::proximate(output, directory).native());
    }
    const auto summary_text = json::serialize(told);
    OutputDirectory::existing(directory).publish(path.filename(), [&](int file) {
        Writing writing{for_each, path, file};
        const crashlab_run run{
            sizeof(crashlab_run), &writing, bytes(summary_text),
            [](void* self, void (*visit)(void*, crashlab_bytes), void* argument, crashlab_sink sink) {
                return answer(sink, [&] {
                    static_cast<Writing*>(self)->for_each(
                        [&](std::string_view digest) { visit(argument, bytes(digest)); });
                });
            },
            [](void* self, crashlab_bytes piece) { static_cast<Writing*>(self)->add(view(piece)); }};
        ask_plugin(*plugin.entry, plugin->write_run, &run);
        if (writing.error) {
            std::rethrow_exception(writing.error);
        }
        writing.flush();
    });
}

} // namespace crashlab
