#include "core/guest/search.hpp"

#include "core/guest/loop.hpp"
#include "core/guest/tree.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace crashlab::guest {
namespace {

class Search {
  public:
    explicit Search(const std::vector<std::string>& needles) : needles_(needles), counts_(needles.size()) {
        for (const auto& needle : needles) {
            overlap_ = std::max(overlap_, needle.size());
        }
    }

    void visit(int directory, const char* name, const std::string& path) {
        std::set<std::size_t> present;
        try {
            look_in(path, present, std::strlen(name));
            const auto status = status_at(directory, name);
            if (S_ISLNK(status.st_mode)) {
                look_in(link_target(directory, name), present);
            } else if (S_ISREG(status.st_mode) && is_first_name(status)) {
                look_in_file(open_regular(directory, name).get(), present);
            } else if (S_ISDIR(status.st_mode)) {
                require_walkable(path);
                for_each_name(directory, name,
                              [&](int inner, const char* child) { visit(inner, child, child_path(path, child)); });
            }
        } catch (const std::system_error& error) {
            if (error.code().value() != ENOENT && result_.unreadable.size() < max_listed) {
                result_.unreadable.push_back(path);
            }
        }
        for (const auto needle : present) {
            if (counts_[needle]++ == 0 || result_.found.size() < max_listed) {
                result_.found.emplace_back(needle, path);
            }
        }
    }

    SearchResult take_result() { return std::move(result_); }

  private:
    /// Finds the needles that reach into the last `fresh` bytes.
    void look_in(std::string_view bytes, std::set<std::size_t>& present, std::size_t fresh = SIZE_MAX / 2) const {
        for (std::size_t index = 0; index < needles_.size(); ++index) {
            const auto& needle = needles_[index];
            const auto tail = bytes.substr(bytes.size() - std::min(bytes.size(), fresh + needle.size() - 1));
            if (::memmem(tail.data(), tail.size(), needle.data(), needle.size()) != nullptr) {
                present.insert(index);
            }
        }
    }

    void look_in_file(int file, std::set<std::size_t>& present) {
        std::string window;
        // Holes are skipped: a sparse file can be far larger than the box.
        for (off_t offset = 0;;) {
            const off_t data = ::lseek(file, offset, SEEK_DATA);
            if (data < 0 && errno == ENXIO) {
                return;
            }
            const auto count = checked(::pread(file, block_.data(), block_.size(), checked(data, "seek")), "read");
            if (count == 0) {
                return;
            }
            window.erase(0, window.size() - std::min(window.size(), data == offset ? overlap_ : 0));
            look_in(window.append(block_.data(), static_cast<std::size_t>(count)), present);
            offset = data + count;
        }
    }

    /// Keeps many links to one large file from multiplying the work.
    bool is_first_name(const Status& status) {
        return status.st_nlink == 1 || std::cmp_less(status.st_size, block_.size()) ||
               linked_.emplace(status.st_dev, status.st_ino).second;
    }

    const std::vector<std::string>& needles_;
    std::vector<std::size_t> counts_;
    std::size_t overlap_ = 0;
    std::set<std::pair<dev_t, ino_t>> linked_;
    Block block_{};
    SearchResult result_;
};

} // namespace

SearchResult search(const std::vector<std::string>& needles) {
    Search walk(needles);
    for (const char* place : writable_places) {
        walk.visit(AT_FDCWD, place, place);
    }
    return walk.take_result();
}

} // namespace crashlab::guest
