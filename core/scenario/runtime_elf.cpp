#include "core/scenario/runtime_elf.hpp"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <crashlab/descriptor.hpp>
#include <cstring>

namespace crashlab {
namespace {

constexpr std::size_t max_table_entries = 1024;

/// As many of the items as the file holds.
template <typename Item>
std::vector<Item> read_table(const Descriptor& file, std::uint64_t offset, std::size_t count) {
    std::vector<Item> items(std::min(count, max_table_entries));
    const auto size = ::pread(file.get(), items.data(), items.size() * sizeof(Item), static_cast<off_t>(offset));
    items.resize(size < 0 ? 0 : static_cast<std::size_t>(size) / sizeof(Item));
    return items;
}

} // namespace

std::optional<std::vector<std::string>> needed_libraries(const fs::path& file) {
    if (std::error_code unreadable; !fs::is_regular_file(fs::symlink_status(file, unreadable))) {
        return std::nullopt;
    }
    const Descriptor input(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    const auto header = read_table<Elf64_Ehdr>(input, 0, 1);
    if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
        header[0].e_ident[EI_CLASS] != ELFCLASS64) {
        return std::nullopt;
    }
    std::vector<std::string> names;
    const auto segments = read_table<Elf64_Phdr>(input, header[0].e_phoff, header[0].e_phnum);
    const auto dynamic = std::ranges::find(segments, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    if (dynamic == segments.end()) {
        return names;
    }
    const auto entries = read_table<Elf64_Dyn>(input, dynamic->p_offset, dynamic->p_filesz / sizeof(Elf64_Dyn));
    const auto strings = std::ranges::find(entries, Elf64_Sxword{DT_STRTAB}, &Elf64_Dyn::d_tag);
    const auto holder = std::ranges::find_if(segments, [&](const Elf64_Phdr& segment) {
        return strings != entries.end() && segment.p_type == PT_LOAD &&
               strings->d_un.d_ptr - segment.p_vaddr < segment.p_filesz;
    });
    for (const auto& entry : entries) {
        if (entry.d_tag == DT_NEEDED && holder != segments.end()) {
            const auto offset = strings->d_un.d_ptr - holder->p_vaddr + holder->p_offset + entry.d_un.d_val;
            const auto text = read_table<char>(input, offset, NAME_MAX);
            names.push_back(fs::path(text.begin(), std::ranges::find(text, '\0')).filename());
        }
    }
    return names;
}

} // namespace crashlab
