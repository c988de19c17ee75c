#include "core/trial/inputs.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

constexpr std::int64_t max_input_bytes = std::int64_t{4} << 30U;
constexpr std::size_t block_size = std::size_t{1} << 20U;

struct Packer {
    int output;
    /// Files that the lab makes anew for each run, which would make the hash useless.
    const std::set<std::string>& unhashed;
    std::int64_t size = 0;
    Sha256 hash;

    json::array pack(json::array entries) {
        for (auto& item : entries) {
            auto& entry = item.as_object();
            const auto offset = size;
            const auto before = hash;
            if (entry.contains("text")) {
                append(text_of(entry["text"]));
            } else if (entry.contains("source")) {
                append_file(text_at(entry, "source"));
            }
            const bool has_content = entry.erase("text") + entry.erase("source") > 0;
            hash.add(json::serialize(entry)).add(std::to_string(size - offset));
            if (has_content) {
                entry["offset"] = offset;
                entry["size"] = size - offset;
            }
            if (unhashed.contains(text_at(entry, "path"))) {
                hash = before;
                entry["per_run"] = true;
            }
        }
        return entries;
    }

    void append_file(const std::string& path) {
        const Descriptor file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW), "read", path));
        for (std::string block; !(block = read_all(file.get(), path, block_size)).empty();) {
            append(block);
        }
    }

    void append(std::string_view bytes) {
        size += static_cast<std::int64_t>(bytes.size());
        if (size > max_input_bytes) {
            throw invalid("the files to copy into the box come to more than 4 GiB; list large ones under runtime");
        }
        hash.add(bytes);
        write_all(output, bytes, "the box's inputs");
    }
};

} // namespace

Inputs::Inputs(const Launch& launch) : memory_(checked(::memfd_create("inputs", MFD_CLOEXEC), "memfd_create")) {
    Packer packer{memory_.get(), launch.trust_stores};
    files_ = packer.pack(launch.files);
    workspace_ = packer.pack(launch.workspace);
    sha256_ = packer.hash.hex();
}

std::string Inputs::read(std::int64_t offset, std::int64_t size) const {
    std::string bytes(static_cast<std::size_t>(size), '\0');
    checked(::pread(memory_.get(), bytes.data(), bytes.size(), offset), "read the box's inputs");
    return bytes;
}

} // namespace crashlab
