#pragma once

#include <algorithm>
#include <crashlab/descriptor.hpp>
#include <crashlab/json.hpp>
#include <cstdio>
#include <deque>
#include <memory>

namespace crashlab::explore {

/// The schedules that the next level extends. They wait in a temporary file, as a deep search has very many.
class Frontier {
  public:
    void add(std::size_t order, const json::object& schedule) {
        if (!file_) {
            file_.reset(std::tmpfile());
            checked(file_ ? 0 : -1, "make a temporary file");
        }
        const auto text = json::serialize(schedule);
        write_all(::fileno(file_.get()), text, "a temporary file");
        places_.push_back({order, size_, text.size()});
        size_ += text.size();
    }

    /// Puts them in the search's own order, whichever finished first.
    void sort() { std::ranges::sort(places_, {}, &Place::order); }

    json::object take() {
        const auto place = places_.front();
        places_.pop_front();
        std::string text(place.size, '\0');
        checked(::pread(::fileno(file_.get()), text.data(), text.size(), static_cast<off_t>(place.offset)),
                "read a temporary file");
        return parse_object(text);
    }

    [[nodiscard]] std::size_t size() const { return places_.size(); }
    [[nodiscard]] bool empty() const { return places_.empty(); }

  private:
    struct Place {
        std::size_t order, offset, size;
    };
    struct Close {
        void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
    };

    std::unique_ptr<std::FILE, Close> file_;
    std::size_t size_ = 0;
    std::deque<Place> places_;
};

} // namespace crashlab::explore
