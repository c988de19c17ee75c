#pragma once

#include <crashlab/byte_sink.hpp>
#include <cstdint>
#include <map>
#include <string>

namespace crashlab {

/// A tar stream that is the same whenever its content is. Names have no leading slash, and all is root's and
/// readable by everyone.
class Archive {
  public:
    struct Entry {
        /// Where the bytes are: in `value`, in the host file that it names, or in the box's inputs.
        enum class Kind { directory, link, text, host_file, input };
        /// The start of 2000, as ZIP cannot hold a time before 1980.
        static constexpr std::int64_t any_time = 946'684'800;

        Kind kind = Kind::directory;
        std::string value;
        std::int64_t size = 0;
        std::int64_t offset = 0;
        bool executable = false;
        std::int64_t modified = any_time;
    };
    /// By absolute path, which puts a directory before what is in it.
    using Entries = std::map<std::string, Entry>;

    /// Reads every byte for the hash, unless the cache has it for a large archive of host files that have not changed
    /// since. `inputs` is the descriptor that entries of that kind point into.
    explicit Archive(Entries entries, int inputs = -1);

    /// Throws, before the last piece, if a host file has changed since it was hashed.
    void write(const ByteSink& sink, int inputs = -1) const;

    /// Of the very bytes that `write` gives.
    [[nodiscard]] const std::string& sha256() const { return sha256_; }
    [[nodiscard]] std::int64_t size() const { return size_; }
    [[nodiscard]] const Entries& entries() const { return entries_; }

  private:
    Entries entries_;
    std::string sha256_;
    std::int64_t size_ = 0;
};

} // namespace crashlab
