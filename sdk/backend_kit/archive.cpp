#include <crashlab/archive.hpp>

#include <archive.h>
#include <archive_entry.h>

#include <crashlab/cache_home.hpp>
#include <crashlab/sha256.hpp>
#include <memory>

namespace crashlab {
namespace {

using Kind = Archive::Entry::Kind;

constexpr int block_size = 256 << 10;
constexpr std::int64_t least_remembered_bytes = std::int64_t{8} << 20U;

Problem changed(const std::string& subject) {
    return failure("inputs_changed", printable(subject) + " changed during the run; run it again");
}

class TarWriter {
  public:
    explicit TarWriter(ByteSink sink) : sink_(std::move(sink)) {
        // Unlike pax, this takes names as bytes, whatever the locale.
        require(::archive_write_set_format_gnutar(archive_.get()));
        require(::archive_write_set_bytes_per_block(archive_.get(), block_size));
        require(::archive_write_set_bytes_in_last_block(archive_.get(), 1));
        require(::archive_write_open(archive_.get(), this, nullptr, pass_on, nullptr));
    }
    TarWriter(const TarWriter&) = delete;
    TarWriter& operator=(const TarWriter&) = delete;
    // Freeing would otherwise end an abandoned stream as if it were whole.
    ~TarWriter() { sink_ = nullptr; }

    void add(const std::string& path, const Archive::Entry& entry, int inputs) {
        add_header(path, entry);
        if (entry.kind == Kind::text) {
            add_bytes(entry.value);
        } else if (entry.kind == Kind::input) {
            copy(inputs, entry, path);
        } else if (entry.kind == Kind::host_file) {
            const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
            copy(Descriptor(checked(::open(entry.value.c_str(), flags), "read", entry.value)).get(), entry, path);
        }
    }

    void finish() { require(::archive_write_close(archive_.get())); }

  private:
    void add_header(const std::string& path, const Archive::Entry& entry) {
        const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(::archive_entry_new(),
                                                                              ::archive_entry_free);
        ::archive_entry_copy_pathname(header.get(), path.substr(1).c_str());
        ::archive_entry_set_mtime(header.get(), entry.modified, 0);
        if (entry.kind == Kind::directory) {
            ::archive_entry_set_mode(header.get(), S_IFDIR | 0755);
        } else if (entry.kind == Kind::link) {
            ::archive_entry_set_mode(header.get(), S_IFLNK | 0777);
            ::archive_entry_copy_symlink(header.get(), entry.value.c_str());
        } else {
            ::archive_entry_set_mode(header.get(), S_IFREG | (entry.executable ? 0755 : 0644));
            ::archive_entry_set_size(header.get(), entry.kind == Kind::text ? std::ssize(entry.value) : entry.size);
        }
        require(::archive_write_header(archive_.get(), header.get()));
    }

    void add_bytes(std::string_view bytes) {
        require(::archive_write_data(archive_.get(), bytes.data(), bytes.size()));
    }

    void copy(int source, const Archive::Entry& entry, const std::string& path) {
        for (std::int64_t done = 0; done < entry.size;) {
            const auto wanted = static_cast<std::size_t>(std::min<std::int64_t>(entry.size - done, block_size));
            const auto count = checked(::pread(source, block_.data(), wanted, entry.offset + done), "read", path);
            if (count == 0) {
                throw changed(path);
            }
            add_bytes({block_.data(), static_cast<std::size_t>(count)});
            done += count;
        }
    }

    static la_ssize_t pass_on(archive* /*archive*/, void* context, const void* bytes, std::size_t size) noexcept {
        auto& self = *static_cast<TarWriter*>(context);
        try {
            if (self.sink_) {
                self.sink_({static_cast<const char*>(bytes), size});
            }
            return static_cast<la_ssize_t>(size);
        } catch (...) {
            self.thrown_ = std::current_exception();
            return -1;
        }
    }

    void require(la_ssize_t result) const {
        if (thrown_) {
            std::rethrow_exception(thrown_);
        }
        if (result < 0) {
            const char* cause = ::archive_error_string(archive_.get());
            throw std::runtime_error(std::string("cannot pack the box's files: ") + (cause != nullptr ? cause : ""));
        }
    }

    ByteSink sink_;
    std::exception_ptr thrown_;
    std::string block_ = std::string(block_size, '\0');
    std::unique_ptr<archive, int (*)(archive*)> archive_{::archive_write_new(), ::archive_write_free};
};

/// Gives the stream's hash.
std::string write_tar(const Archive::Entries& entries, int inputs, const ByteSink& sink) {
    Sha256 hash;
    TarWriter writer([&](std::string_view piece) {
        hash.add(piece);
        sink(piece);
    });
    for (const auto& [path, entry] : entries) {
        writer.add(path, entry, inputs);
    }
    writer.finish();
    return hash.hex();
}

/// A hash of all that decides the stream, with each host file's inode and change time in place of its bytes. Empty if
/// that would save little, or if a file is so new that it could change again within the clock's resolution.
std::string fingerprint_of(const Archive::Entries& entries) {
    std::int64_t bytes = 0;
    for (const auto& entry : entries) {
        bytes += entry.second.size;
    }
    if (bytes < least_remembered_bytes) {
        return {};
    }
    const auto settled = std::time(nullptr) - 2;
    Sha256 hash;
    // A sample stands for the way in which this build writes archives.
    hash.add(write_tar({{"/a", {}}, {"/b", {Kind::link, "a"}}, {"/c", {Kind::text, "a"}}}, -1, [](auto) {}));
    for (const auto& [path, entry] : entries) {
        struct stat status {};
        if (entry.kind == Kind::input || (entry.kind == Kind::host_file &&
                                          (::lstat(entry.value.c_str(), &status) != 0 || status.st_ctime >= settled))) {
            return {};
        }
        hash.add(json::serialize(json::array{path, static_cast<int>(entry.kind), entry.value, entry.size, entry.offset,
                                             entry.executable, entry.modified, status.st_dev, status.st_ino,
                                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec}));
    }
    return hash.hex();
}

} // namespace

Archive::Archive(Entries entries, int inputs) : entries_(std::move(entries)) {
    const auto fingerprint = cache_home().empty() ? "" : fingerprint_of(entries_);
    // Each slot is a link, which is written whole or not at all. There are few enough that none need expire.
    const auto slot = cache_home() / "archives" / fingerprint.substr(0, 3);
    std::error_code ignored;
    const auto kept = fingerprint.empty() ? "" : fs::read_symlink(slot, ignored).string();
    if (const auto fields = split(kept, ' '); fields.size() == 3 && fields[0] == fingerprint) {
        sha256_ = fields[1];
        size_ = std::stoll(std::string(fields[2]));
        return;
    }
    sha256_ = write_tar(entries_, inputs, [&](std::string_view piece) { size_ += std::ssize(piece); });
    if (!fingerprint.empty()) {
        fs::create_directories(slot.parent_path(), ignored);
        fs::remove(slot, ignored);
        fs::create_symlink(fingerprint + " " + sha256_ + " " + std::to_string(size_), slot, ignored);
    }
}

void Archive::write(const ByteSink& sink, int inputs) const {
    std::string held;
    const auto written = write_tar(entries_, inputs, [&](std::string_view piece) {
        if (!held.empty()) {
            sink(held);
        }
        held = piece;
    });
    if (written != sha256_) {
        throw changed("a file that is copied into the box");
    }
    sink(held);
}

} // namespace crashlab
