#include "core/trial/bytecode.hpp"

#include <crashlab/abi/host.h>

#include <charconv>
#include <crashlab/text.hpp>

#include "core/base/interrupt.hpp"
#include "core/scenario/runtime_cache.hpp"
#include "core/trial/box.hpp"
#include "embedded/bytecode_script.hpp"
#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

constexpr std::size_t most_environments = 8;
constexpr std::size_t max_entry_bytes = std::size_t{1} << 30U;
constexpr std::size_t max_entry_files = 200'000;
constexpr std::size_t max_record_bytes = std::size_t{64} << 20U;
constexpr auto patience = std::chrono::minutes(10);

/// Writes the compiler's records beneath a directory. The compiler is the project's, so none of them is trusted.
class Unpacker {
  public:
    explicit Unpacker(fs::path directory) : directory_(std::move(directory)) { make_directories(directory_); }

    void feed(std::string_view bytes) {
        pending_.append(bytes);
        total_bytes_ += bytes.size();
        if (pending_.size() > max_record_bytes || total_bytes_ > max_entry_bytes || files_ > max_entry_files) {
            throw std::runtime_error("there is too much of it");
        }
        std::string_view rest = pending_;
        while (take_record(rest)) {
            ++files_;
        }
        pending_.erase(0, pending_.size() - rest.size());
    }

  private:
    bool take_record(std::string_view& rest) {
        const auto end = rest.find('\n');
        if (end == std::string_view::npos) {
            return false;
        }
        std::size_t size = 0;
        const std::string_view name(std::from_chars(rest.data(), &rest[end], size).ptr, &rest[end]);
        const fs::path path = name.substr(std::min<std::size_t>(name.size(), 2));
        if (!name.starts_with(" /") || !name.ends_with(".pyc") || name.find('\0') != std::string_view::npos ||
            path.is_absolute() || std::ranges::count(path, "..") > 0) {
            throw std::runtime_error("the interpreter printed " + quote(rest.substr(0, end)));
        }
        if (rest.size() - end - 1 < size) {
            return false;
        }
        make_directories(directory_ / path.parent_path());
        write_new_file(directory_ / path, rest.substr(end + 1, size));
        rest.remove_prefix(end + 1 + size);
        return true;
    }

    /// Open to all whatever the umask, since the box of a lab run by root is another user.
    void make_directories(const fs::path& path) {
        if (!fs::exists(path)) {
            make_directories(path.parent_path());
            fs::create_directory(path);
            fs::permissions(path, static_cast<fs::perms>(0755));
            ++files_;
        }
    }

    fs::path directory_;
    std::string pending_;
    std::size_t total_bytes_ = 0;
    std::size_t files_ = 0;
};

/// The image and the runtime's mounts, with its links and covers, and none of the agent's files.
Launch runtime_of(const Launch& launch) {
    Launch runtime{.mounts = launch.mounts};
    runtime.image = launch.image;
    std::ranges::copy_if(launch.files, std::back_inserter(runtime.files), [](const json::value& entry) {
        return !entry.as_object().contains("source") && text_at(entry.as_object(), "text").empty();
    });
    return runtime;
}

void compile(const Uncompiled& work, const Launch& launch, Backend& backend, const fs::path& directory) {
    const Plan plan;
    const Inputs inputs(launch);
    Loop loop;
    Box box(loop, backend, plan, launch, inputs);
    box.set_up();

    // With -I and -S, no .pth file or sitecustomize of the project's runs.
    json::array argv{work.interpreter, "-I", "-S", "-c", std::string_view(embedded::bytecode_script)};
    argv.insert(argv.end(), work.trees.begin(), work.trees.end());
    Unpacker unpacker(directory);
    bool finished = false;
    box.channel().open(Op::spawn,
                       {{"argv", argv}, {"env", json::object{{"LANG", "C.UTF-8"}}}, {"cwd", "/"}, {"lead", true}},
                       [&](const Frame& frame) {
                           if (frame.op == Op::output && text_at(frame.fields, "stream") == "stdout") {
                               unpacker.feed(frame.bytes);
                           } else if (frame.op == Op::failed) {
                               throw_refusal(frame);
                           } else if (frame.op == Op::exited && integer_at(frame.fields, "code", -1) != 0) {
                               throw std::runtime_error("the interpreter ended with " + json::serialize(frame.fields));
                           }
                           finished = frame.op == Op::exited;
                       });
    if (!loop.run_until([&] { return finished; }, Loop::Clock::now() + patience)) {
        throw std::runtime_error("it takes too long");
    }
}

std::optional<fs::path> find_or_compile(const Uncompiled& work, const Launch& launch, Backend& backend) {
    const Cache cache("bytecode", most_environments);
    const auto key = Sha256().add(embedded::bytecode_script).add(work.key).hex();
    if (auto entry = cache.find(key)) {
        return entry;
    }
    try {
        if (!cache.open()) {
            throw std::runtime_error("the cache cannot be written; set XDG_CACHE_HOME to a directory of yours");
        }
        log_line(CRASHLAB_LOG_INFO,
                 "Compiling bytecode for " + join(work.trees, " and ") + ", once, into " + cache.directory().string());
        cache.store(key, [&](const fs::path& draft) { compile(work, runtime_of(launch), backend, draft); });
    } catch (const std::exception& error) {
        // Another run may have stored the same entry first.
        if (!interrupted() && !cache.find(key)) {
            log_line(CRASHLAB_LOG_WARNING,
                     "trials will start slowly, with no bytecode for " + work.trees.at(0) + ": " + error.what());
        }
    }
    return cache.find(key);
}

/// A `.pth` line that sends Python to `mirror` for the bytecode that is there. Unlike PYTHONPYCACHEPREFIX it holds
/// under `python -I`, and leaves alone all other modules and interpreters.
std::string lookup_hook(const std::string& mirror) {
    return "import os, _frozen_importlib_external as loader; loader.cache_from_source = "
           "(lambda usual, exists: lambda *arguments, **options: "
           "(lambda path: '" +
           mirror + "' + path if exists('" + mirror +
           "' + path) else path)"
           "(usual(*arguments, **options)))(loader.cache_from_source, os.path.exists)\n";
}

} // namespace

Launch with_bytecode(Launch launch, Backend& backend) {
    for (std::size_t index = 0; index < launch.uncompiled.size(); ++index) {
        const auto& work = launch.uncompiled[index];
        if (const auto entry = find_or_compile(work, launch, backend)) {
            const auto mirror = "/var/cache/bytecode/" + std::to_string(index);
            launch.mounts.push_back(json::object{{"source", entry->string()}, {"target", mirror}});
            launch.files.push_back(
                json::object{{"path", work.site_packages + "/00-bytecode.pth"}, {"text", lookup_hook(mirror)}});
        }
    }
    return launch;
}

} // namespace crashlab
