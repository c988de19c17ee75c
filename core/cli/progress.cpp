#include "core/cli/progress.hpp"

#include <sys/ioctl.h>

#include <utility>

#include "core/cli/printing.hpp"

namespace crashlab {
namespace {

constexpr std::size_t bar_width = 24;
constexpr std::chrono::milliseconds between_draws{80};

void draw(const std::string& line) {
    winsize size{};
    const std::size_t columns = ::ioctl(2, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
    static_cast<void>(std::fputs(("\r\033[K" + line.substr(0, columns - 1)).c_str(), stderr));
}

} // namespace

Progress::Progress() : enabled_(takes_escapes(2)) {}

void Progress::advance(const json::object& digest, std::size_t remaining) {
    ++finished_;
    failed_ += digest.at("verdict") == "failed" ? 1 : 0;
    const auto now = std::chrono::steady_clock::now();
    if (!enabled_ || now - drawn_ < between_draws) {
        return;
    }
    drawn_ = now;
    shown_ = true;
    const auto filled = bar_width * finished_ / (finished_ + remaining);
    draw("[" + std::string(filled, '#') + std::string(bar_width - filled, '.') + "] " + std::to_string(finished_) +
         "/" + std::to_string(finished_ + remaining) + " trials, " + std::to_string(failed_) + " failed");
}

void Progress::clear() {
    if (std::exchange(shown_, false)) {
        draw("");
    }
}

} // namespace crashlab
