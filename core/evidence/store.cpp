#include "core/evidence/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/base/defaults.hpp"
#include "core/evidence/judge.hpp"
#include "core/loader/loader.hpp"
#include <crashlab/sha256.hpp>

#include "core/loader/calls.hpp"

namespace crashlab {
namespace {

constexpr const char* ledger_file = "ledger.jsonl";
constexpr std::size_t max_stored_bytes = std::size_t{2} << 30U;

using Reports = std::vector<std::pair<std::string, std::string>>;

Descriptor open_directory(const fs::path& path) {
    return Descriptor(checked(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", path.native()));
}

void check_file_name(const std::string& name) {
    if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
        throw invalid(quote(name) + " cannot be the name of an evidence file");
    }
}

std::string read_checked(const fs::path& path, std::string_view sha256) {
    if (fs::is_symlink(path)) {
        throw invalid(path.string() + " is a link");
    }
    auto content = read_file(path, max_stored_bytes);
    if (Sha256().add(content).hex() != sha256) {
        throw invalid(path.string() + " has changed since it was written");
    }
    return content;
}

void store_blobs(Ledger& ledger, const OutputDirectory& directory) {
    json::object hashes;
    for (const auto& blob : ledger.blobs()) {
        hashes[blob.first] = Sha256().add(blob.second).hex();
        if (!blob.second.empty()) {
            directory.write(blob.first + ".bin", [&](int file) { write_all(file, blob.second, blob.first); });
        }
    }
    ledger.set_fact("blobs", hashes);
}

} // namespace

OutputDirectory::OutputDirectory(fs::path path) : path_(std::move(path)) {
    const int made = ::mkdir(path_.c_str(), S_IRWXU);
    if (made != 0 && errno == EEXIST) {
        throw Problem(CRASHLAB_INVALID, "local_io_error",
                      path_.string() + " already exists, and evidence is never overwritten; name a new directory");
    }
    checked(made, "make the output directory", path_.native());
    directory_ = open_directory(path_);
}

OutputDirectory OutputDirectory::existing(fs::path path) {
    auto directory = open_directory(path);
    return {std::move(path), std::move(directory)};
}

void OutputDirectory::lock() const {
    if (::flock(directory_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        throw Problem(CRASHLAB_INVALID, "local_io_error", "another command is still writing to " + path_.string());
    }
}

OutputDirectory OutputDirectory::fresh() {
    const fs::path runs = "crashlab-runs";
    if (fs::create_directory(runs)) {
        // Keeps evidence out of commits, and out of the next trial's copy of the project.
        const Descriptor ignore(checked(::creat((runs / ".gitignore").c_str(), 0644), "write in", runs.native()));
        write_all(ignore.get(), "*\n", runs.native());
    }
    auto second = timestamp().substr(0, std::string_view("2000-01-01T00:00:00").size());
    std::erase(second, ':');
    return OutputDirectory(runs / (second + "Z-" + random_hex(6)));
}

void OutputDirectory::write(const std::string& name, const std::function<void(int)>& fill) const {
    const auto shown = (path_ / name).string();
    Descriptor file(checked(::openat(directory_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                            "create", shown));
    try {
        fill(file.get());
        // Network file systems report a full disk only here.
        checked(::close(file.release()), "write", shown);
    } catch (...) {
        ::unlinkat(directory_.get(), name.c_str(), 0);
        throw;
    }
}

void OutputDirectory::publish(const std::string& name, std::string_view content) const {
    publish(name, [&](int file) { write_all(file, content, name); });
}

void OutputDirectory::publish(const std::string& name, const std::function<void(int)>& fill) const {
    const auto partial = "." + name + "." + random_hex(8);
    write(partial, fill);
    checked(::renameat(directory_.get(), partial.c_str(), directory_.get(), name.c_str()), "write", name);
}

json::object store_trial(Ledger& ledger, const OutputDirectory& directory, const BeforeLast& before_last) {
    store_blobs(ledger, directory);
    Sha256 hash;
    directory.write(ledger_file, [&](int file) {
        ledger.serialize([&](std::string_view piece) {
            hash.add(piece);
            write_all(file, piece, ledger_file);
        });
    });
    ledger.set_fact("ledger", {{"sha256", hash.hex()}});

    Reports reports;
    const crashlab_file_sink sink{&reports, [](void* context, crashlab_bytes name, crashlab_bytes content) {
                                      static_cast<Reports*>(context)->emplace_back(view(name), view(content));
                                  }};
    const auto evidence = ledger.evidence();
    const auto format = load_report_format(defaults::format);
    auto summary = ask_for("summary", *format.entry, format->write_trial, &evidence, sink);
    for (const auto& report : reports) {
        check_file_name(report.first);
        if (&report == &reports.back()) {
            if (before_last) {
                before_last(report.first, report.second);
            }
            directory.publish(report.first, report.second);
        } else {
            directory.write(report.first, [&](int file) { write_all(file, report.second, report.first); });
        }
    }
    return summary;
}

json::object unstored_judgement(const std::exception& cause) {
    return bare_judgement("error", "local_io_error", std::string("the evidence could not be stored: ") + cause.what());
}

Ledger load_ledger(const fs::path& directory, std::string_view sha256) {
    auto ledger = Ledger::parse(read_checked(directory / ledger_file, sha256));
    const auto empty = Sha256().hex();
    for (const auto& blob : ledger.fact("blobs")) {
        const auto name = std::string(blob.key()) + ".bin";
        check_file_name(name);
        const auto hash = text_of(blob.value());
        ledger.set_blob(blob.key(),
                        hash == empty && !fs::exists(directory / name) ? "" : read_checked(directory / name, hash));
    }
    return ledger;
}

} // namespace crashlab
