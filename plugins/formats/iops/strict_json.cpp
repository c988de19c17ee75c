#include "strict_json.hpp"

#include <boost/json/basic_parser_impl.hpp>
#include <cmath>
#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>
#include <set>

namespace crashlab::iops {
namespace {

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_nodes = 100'000;

/// A handler for Boost.JSON's parser that builds nothing, but knows where in the document it is.
class Inspector {
  public:
    static constexpr std::size_t max_object_size = SIZE_MAX;
    static constexpr std::size_t max_array_size = SIZE_MAX;
    static constexpr std::size_t max_key_size = SIZE_MAX;
    static constexpr std::size_t max_string_size = SIZE_MAX;

    explicit Inspector(std::map<std::string, std::size_t>* lines) : lines_(lines) {}

    void next_line() { ++line_; }

    [[nodiscard]] std::optional<JsonFlaw> flaw(const boost::system::error_code& error) const {
        if (error == json::error::too_deep) {
            return JsonFlaw{"input_limit", "values are nested more than 64 deep", line_};
        }
        if (error) {
            return JsonFlaw{"invalid_json", objection_.empty() ? "not valid JSON: " + error.message() : objection_,
                            line_};
        }
        if (nodes_ > max_nodes) {
            return JsonFlaw{"input_limit", "there are more than 100000 keys and values"};
        }
        return std::nullopt;
    }

    using Error = boost::system::error_code;
    using Text = json::string_view;

    static bool on_document_begin(Error&) { return true; }
    static bool on_document_end(Error&) { return true; }
    static bool on_string_part(Text, std::size_t, Error&) { return true; }
    static bool on_number_part(Text, Error&) { return true; }
    static bool on_comment_part(Text, Error&) { return true; }
    static bool on_comment(Text, Error&) { return true; }

    bool on_object_begin(Error&) { return enter(false); }
    bool on_array_begin(Error&) { return enter(true); }
    bool on_object_end(std::size_t, Error&) { return leave(); }
    bool on_array_end(std::size_t, Error&) { return leave(); }
    bool on_string(Text, std::size_t, Error&) { return value(); }
    bool on_int64(std::int64_t, Text, Error&) { return value(); }
    bool on_uint64(std::uint64_t, Text, Error&) { return value(); }
    bool on_bool(bool, Error&) { return value(); }
    bool on_null(Error&) { return value(); }

    bool on_double(double number, Text, Error& error) {
        return std::isfinite(number) ? value() : object_to("a number is too large", error);
    }

    bool on_key_part(Text part, std::size_t, Error&) {
        key_.append(part.data(), part.size());
        return true;
    }

    bool on_key(Text last_part, std::size_t, Error& error) {
        ++nodes_;
        const auto key = std::exchange(key_, {}).append(last_part.data(), last_part.size());
        step_to(pointer_to(key));
        return open_.back().keys.insert(key).second || object_to("the key " + quote(key) + " is repeated", error);
    }

  private:
    struct Container {
        bool is_array = false;
        std::size_t pointer_size = 0;
        std::size_t items = 0;
        std::set<std::string> keys;
    };

    void step_to(const std::string& step) { pointer_.erase(open_.back().pointer_size).append(step); }

    bool value() {
        ++nodes_;
        if (!open_.empty() && open_.back().is_array) {
            step_to(pointer_to(open_.back().items++));
        }
        // Comparing a huge pointer at every node would take quadratic time.
        if (lines_ != nullptr && pointer_.size() < 1024 && lines_->contains(pointer_)) {
            lines_->at(pointer_) = line_;
        }
        return true;
    }

    bool enter(bool is_array) {
        value();
        open_.push_back({is_array, pointer_.size()});
        return true;
    }

    bool leave() {
        open_.pop_back();
        return true;
    }

    bool object_to(std::string objection, Error& error) {
        objection_ = std::move(objection);
        error = json::error::syntax;
        return false;
    }

    std::map<std::string, std::size_t>* lines_;
    std::vector<Container> open_;
    std::string pointer_;
    std::string key_;
    std::string objection_;
    std::size_t nodes_ = 0;
    std::size_t line_ = 0;
};

std::optional<JsonFlaw> inspect(std::string_view text, std::map<std::string, std::size_t>* lines) {
    json::parse_options options;
    options.max_depth = max_depth;
    json::basic_parser<Inspector> parser(options, lines);
    boost::system::error_code error;
    // The parser counts no lines, so it is fed one at a time.
    for (bool more = true; more && !error;) {
        const auto end = text.find('\n');
        const auto line = text.substr(0, end == std::string_view::npos ? end : end + 1);
        text.remove_prefix(line.size());
        more = !text.empty();
        parser.handler().next_line();
        const auto used = parser.done() ? 0 : parser.write_some(more, line.data(), line.size(), error);
        if (!error && line.find_first_not_of(" \t\r\n", used) != std::string_view::npos) {
            error = json::error::extra_data;
        }
    }
    return parser.handler().flaw(error);
}

} // namespace

std::optional<JsonFlaw> find_json_flaw(std::string_view text) {
    return inspect(text, nullptr);
}

void find_lines(std::string_view text, std::map<std::string, std::size_t>& lines) {
    inspect(text, &lines);
}

} // namespace crashlab::iops
