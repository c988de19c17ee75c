// One self-contained page on a run: see docs/reports.md. page/data.js reads what is written here.
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <crashlab/run_format.hpp>
#include <map>
#include <set>

#include "embedded/data_js.hpp"
#include "embedded/dom_js.hpp"
#include "embedded/findings_js.hpp"
#include "embedded/list_js.hpp"
#include "embedded/main_js.hpp"
#include "embedded/map_js.hpp"
#include "embedded/overview_js.hpp"
#include "embedded/page_css.hpp"
#include "embedded/page_html.hpp"
#include "embedded/trial_js.hpp"

namespace crashlab::html {
namespace {

constexpr std::size_t trials_in_block = 250;
/// Passing trials get what the others leave of this many.
constexpr std::int64_t most_detailed_trials = 30'000;
constexpr std::size_t most_bytes_for_passes = std::size_t{32} << 20U;
constexpr std::size_t most_bytes = std::size_t{96} << 20U;

/// The word by which a Content-Security-Policy allows this script or style and no other.
std::string policy_hash(std::string_view source) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    std::array<unsigned char, 45> base64{};
    EVP_Digest(source.data(), source.size(), hash.data(), nullptr, EVP_sha256(), nullptr);
    EVP_EncodeBlock(base64.data(), hash.data(), SHA256_DIGEST_LENGTH);
    return "'sha256-" + std::string(base64.begin(), base64.end() - 1) + "'";
}

/// With no `<` in it, the JSON can neither close its element nor open a comment.
void write_data(const Run& run, const std::string& kind, std::string_view text) {
    run.write(R"(<script type="application/json" class=")" + kind + "\">");
    for (auto at = text.find('<'); at != std::string_view::npos; at = text.find('<')) {
        run.write(text.substr(0, at));
        run.write("\\u003c");
        text.remove_prefix(at + 1);
    }
    run.write(text);
    run.write("</script>\n");
}

/// The named members in order, without the absent ones at the end.
json::array take(json::object& object, std::initializer_list<std::string_view> keys) {
    json::array values;
    values.reserve(keys.size());
    for (const auto key : keys) {
        auto* value = object.if_contains(key);
        values.push_back(value != nullptr ? std::move(*value) : json::value());
    }
    while (!values.empty() && values.back().is_null()) {
        values.pop_back();
    }
    return values;
}

/// Writes trials in blocks: rows, which the page reads as it opens, and details, which it reads on demand.
class Blocks {
  public:
    Blocks(const Run& run, const json::object& summary)
        : run_(run), passes_left_(most_detailed_trials - integer_at(summary, "trials") +
                                  integer_at(object_at(summary, "counts"), "passed")) {
        for (const auto* key : {"findings", "known_findings"}) {
            for (const auto& finding : array_at(summary, key)) {
                told_.insert(integer_at(finding.as_object(), "trial"));
            }
        }
    }

    void add(json::object digest) {
        json::array faults;
        for (const auto& fault : array_at(digest, "faults")) {
            faults.push_back(shared(fault));
        }
        json::array unmet;
        for (const auto& assertion : array_at(digest, "assertions")) {
            if (assertion.at("outcome") != "passed") {
                unmet.push_back(assertion.at("assertion_id"));
            }
        }
        const bool detailed = has_room_for(digest);
        rows_.push_back(json::array{digest.at("trial"), integer_at(digest, "ms", -1), shared(digest.at("scenario")),
                                    shared(digest["purpose"]), shared(digest.at("verdict")), std::move(faults),
                                    array_at(digest, "unfired"), shared(unmet), flag_at(digest, "known") ? 1 : 0,
                                    detailed ? 1 : 0});
        const auto details = detailed ? json::serialize(details_of(digest)) : "0";
        bytes_ += details.size();
        details_.append(details_.empty() ? "[" : ",").append(details);
        if (rows_.size() == trials_in_block) {
            flush();
        }
    }

    void flush() {
        if (rows_.empty()) {
            return;
        }
        write_data(run_, "rows", "[" + json::serialize(values_) + "," + json::serialize(rows_) + "]");
        write_data(run_, "details", details_ += "]");
        places_.clear();
        values_.clear();
        rows_.clear();
        details_.clear();
    }

  private:
    /// Rows repeat much, so they hold places in their block's list of values.
    std::size_t shared(const json::value& value) {
        const auto [place, added] = places_.try_emplace(json::serialize(value), values_.size());
        if (added) {
            values_.push_back(value);
        }
        return place->second;
    }

    bool has_room_for(const json::object& digest) {
        if (told_.contains(integer_at(digest, "trial")) || text_at(digest, "purpose") == "clean") {
            return true;
        }
        return digest.at("verdict") == "passed" ? passes_left_-- > 0 && bytes_ < most_bytes_for_passes
                                                : bytes_ < most_bytes;
    }

    static json::array details_of(json::object& digest) {
        for (auto& entry : digest.emplace("timeline", json::array()).first->value().as_array()) {
            entry = take(entry.as_object(), {"type", "text", "seq", "ms", "stream"});
        }
        for (auto& entry : digest.emplace("assertions", json::array()).first->value().as_array()) {
            entry = take(entry.as_object(), {"assertion_id", "outcome", "expectation", "detail", "events"});
        }
        return take(digest, {"assertions", "timeline", "evidence", "reason"});
    }

    const Run& run_;
    std::int64_t passes_left_;
    std::set<std::int64_t> told_;
    std::size_t bytes_ = 0;
    std::map<std::string, std::size_t> places_;
    json::array values_;
    json::array rows_;
    std::string details_;
};

struct Html {
    static void write_run(const Run& run) {
        const auto script = std::string(embedded::dom_js) + embedded::data_js + embedded::overview_js +
                            embedded::findings_js + embedded::map_js + embedded::trial_js + embedded::list_js +
                            embedded::main_js;
        std::string_view rest = embedded::page_html;
        const auto advance_to = [&](std::string_view slot) {
            const auto at = rest.find(slot);
            run.write(rest.substr(0, at));
            rest.remove_prefix(at + slot.size());
        };
        advance_to("{{hashes}}");
        run.write("style-src " + policy_hash(embedded::page_css) + "; script-src " + policy_hash(script));
        advance_to("{{style}}");
        run.write(embedded::page_css);

        advance_to("{{data}}");
        const auto summary = run.summary();
        write_data(run, "summary", json::serialize(summary));
        Blocks blocks(run, summary);
        run.for_each_trial([&](json::object digest) { blocks.add(std::move(digest)); });
        blocks.flush();

        advance_to("{{script}}");
        run.write(script);
        run.write(rest);
    }
};

} // namespace
} // namespace crashlab::html

CRASHLAB_PLUGIN(crashlab::RunFormatOf<crashlab::html::Html>);
