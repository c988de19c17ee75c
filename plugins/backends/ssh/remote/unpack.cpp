#include "unpack.hpp"

#include "message.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <crashlab/sha256.hpp>
#include <memory>
#include <set>

namespace crashlab::ssh {
namespace {

constexpr std::int64_t block_size = std::int64_t{256} << 10U;

class Unpacker {
  public:
    Unpacker(int socket, std::int64_t size, fs::path directory)
        : socket_(socket), left_(size), directory_(std::move(directory)) {}

    std::string run() {
        require(::archive_read_support_format_tar(archive_.get()));
        require(::archive_read_open(archive_.get(), this, nullptr, supply, nullptr));
        for (archive_entry* entry = nullptr;
             require(::archive_read_next_header(archive_.get(), &entry)) != ARCHIVE_EOF;) {
            place(entry);
        }
        while (!next_block().empty()) {
        }
        return hash_.hex();
    }

  private:
    std::string_view next_block() {
        const auto size = static_cast<std::size_t>(std::min(left_, block_size));
        receive_bytes(socket_, block_.data(), size);
        left_ -= static_cast<std::int64_t>(size);
        hash_.add({block_.data(), size});
        return {block_.data(), size};
    }

    static la_ssize_t supply(archive* reader, void* context, const void** bytes) noexcept {
        try {
            const auto block = static_cast<Unpacker*>(context)->next_block();
            *bytes = block.data();
            return std::ssize(block);
        } catch (const StreamEnded& error) {
            ::archive_set_error(reader, EPIPE, "%s", error.what());
            return ARCHIVE_FATAL;
        }
    }

    int require(int result) const { // NOLINT(*-use-nodiscard)
        if (result < ARCHIVE_OK) {
            const char* cause = ::archive_error_string(archive_.get());
            throw std::runtime_error(cause != nullptr ? cause : "the archive is damaged");
        }
        return result;
    }

    /// The hash is known only at the end, so until then no name is trusted to stay inside.
    void make_directory(const fs::path& name) { // NOLINT(misc-no-recursion): one level for each parent.
        if (!name.empty() && !directories_.contains(name)) {
            make_directory(name.parent_path());
            checked(::mkdir((directory_ / name).c_str(), 0755), "make", name.native());
            directories_.insert(name);
        }
    }

    void place(archive_entry* entry) {
        std::string written = ::archive_entry_pathname(entry);
        const fs::path name = written.erase(written.find_last_not_of('/') + 1);
        if (name.is_absolute() || std::ranges::count(name, "..") > 0) {
            throw std::runtime_error("the archive names " + quote(name.native()));
        }
        const auto type = ::archive_entry_filetype(entry);
        make_directory(type == AE_IFDIR ? name : name.parent_path());
        if (type == AE_IFLNK) {
            fs::create_symlink(::archive_entry_symlink(entry), directory_ / name);
        } else if (type == AE_IFREG) {
            write_file(entry, name);
        }
    }

    void write_file(archive_entry* entry, const fs::path& name) {
        const mode_t mode = (::archive_entry_perm(entry) & S_IXUSR) != 0 ? 0755 : 0644;
        const Descriptor file(checked(
            ::open((directory_ / name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), "make", name.native()));
        const void* bytes = nullptr;
        std::size_t size = 0;
        la_int64_t offset = 0;
        while (require(::archive_read_data_block(archive_.get(), &bytes, &size, &offset)) != ARCHIVE_EOF) {
            write_all(file.get(), {static_cast<const char*>(bytes), size}, name.native());
        }
        const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {::archive_entry_mtime(entry), 0}}};
        checked(::futimens(file.get(), times.data()), "set the time of", name.native());
    }

    int socket_;
    std::int64_t left_;
    fs::path directory_;
    std::set<fs::path> directories_;
    Sha256 hash_;
    std::string block_ = std::string(block_size, '\0');
    std::unique_ptr<archive, int (*)(archive*)> archive_{::archive_read_new(), ::archive_read_free};
};

} // namespace

std::string unpack(int socket, std::int64_t size, const fs::path& directory) {
    return Unpacker(socket, size, directory).run();
}

} // namespace crashlab::ssh
