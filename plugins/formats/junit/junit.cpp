// JUnit XML for a CI's test view: see docs/reports.md.
#include <crashlab/labels.hpp>
#include <crashlab/run_format.hpp>
#include <map>
#include <set>

#include "xml.hpp"

namespace crashlab::junit {
namespace {

struct Case {
    std::string scenario{};
    std::string name{};
    /// The element that marks it: `failure`, `error` or `skipped`. Empty if it passed.
    std::string mark{};
    std::string type{};
    std::string message{};
    std::vector<std::string> lines{};
    std::int64_t ms = 0;
};

using CaseVisitor = std::function<void(const Case&)>;

/// Only a pass is green, and only what was skipped on purpose is grey.
std::string mark_for(const std::string& verdict) {
    return verdict == "passed" ? "" : verdict == "failed" ? "failure" : verdict == "skipped" ? "skipped" : "error";
}

/// The case for a trial, a scenario or a run, as its `verdict` and `reason` have it.
Case judged(const json::object& subject, std::string scenario, std::string name) {
    const auto verdict = text_at(subject, "verdict");
    const auto why = text_at(object_at(subject, "reason"), "message");
    Case result{std::move(scenario), std::move(name), mark_for(verdict), verdict,
                verdict + (why.empty() ? "" : ": " + why)};
    if (!why.empty()) {
        result.lines.push_back(result.message);
    }
    std::ranges::move(labels_in_full(subject), std::back_inserter(result.lines));
    return result;
}

bool finished(const json::object& scenario) {
    return scenario.contains("coverage") && !flag_at(object_at(scenario, "coverage"), "cut_short");
}

class Cases {
  public:
    explicit Cases(const Run& run) : run_(run), summary_(run.summary()) {
        std::map<std::string, int> uses;
        for (const auto& scenario : array_at(summary_, "scenarios")) {
            ++uses[text_at(scenario.as_object(), "scenario_id")];
        }
        // A CI keeps only one of the cases that share a name.
        for (const auto& item : array_at(summary_, "scenarios")) {
            const auto source = text_at(item.as_object(), "scenario");
            const auto id = text_at(item.as_object(), "scenario_id");
            labels_[source] = uses[id] > 1 ? source : id;
        }
    }

    [[nodiscard]] const json::object& summary() const { return summary_; }

    void for_each(const CaseVisitor& visit) const {
        std::set<std::string> marks;
        const auto noting = [&](Case one) {
            // What the run itself forgives, such as a failure that its baseline has too, is not red.
            if (!one.mark.empty() && text_at(gate(), "verdict") == "passed") {
                one.mark = "skipped";
            }
            marks.insert(one.mark);
            visit(one);
        };
        if (text_at(summary_, "command") == "test" || flag_at(summary_, "listed")) {
            visit_trials(noting);
        } else {
            visit_search(noting);
        }
        visit_comparison(noting);
        const bool any_red = marks.contains("failure") || marks.contains("error");
        const auto whole = judged(gate(), "crashlab", "the whole run");
        if (const auto stopped = text_at(summary_, "stopped"); !stopped.empty()) {
            const auto message = "the run stopped early (" + stopped + "), and what did not run has not passed";
            visit({"crashlab",
                   "the whole run",
                   stopped == "fail-fast" && any_red ? "skipped" : "error",
                   stopped,
                   message,
                   {message}});
        } else if (!any_red && !whole.mark.empty() && !marks.contains(whole.mark)) {
            visit(whole);
        }
    }

  private:
    /// What decides the command's exit code.
    [[nodiscard]] const json::object& gate() const {
        return summary_.contains("comparison") ? object_at(summary_, "comparison") : summary_;
    }

    [[nodiscard]] std::string label(const std::string& source) const {
        const auto found = labels_.find(source);
        return found != labels_.end() ? found->second : source;
    }

    void visit_comparison(const CaseVisitor& visit) const {
        if (!summary_.contains("comparison")) {
            return;
        }
        auto result = judged(gate(), "crashlab", "against the baseline");
        for (const auto& [key, heading] : {std::pair("new_failures", "new: "), std::pair("fixed", "fixed: ")}) {
            for (const auto& item : array_at(summary_, key)) {
                const auto& change = item.as_object();
                result.lines.push_back(heading + text_at(change, "assertion_id") + " in " +
                                       label(text_at(change, "scenario")) +
                                       (change.contains("cause") ? " under " + text_at(change, "cause") : ""));
            }
        }
        for (const auto& item : array_at(gate(), "unsettled")) {
            result.lines.push_back("unsettled: " + label(text_at(item.as_object(), "scenario", "the run")) + ": " +
                                   text_at(item.as_object(), "message"));
        }
        visit(result);
    }

    void visit_trials(const CaseVisitor& visit) const {
        const auto output = text_at(summary_, "output");
        std::map<std::string, std::size_t> repeats;
        run_.for_each_trial([&](const json::object& digest) {
            const auto source = text_at(digest, "scenario");
            const auto repeat = ++repeats[source];
            auto result = judged(digest, label(source),
                                 label(source) + (repeat > 1 ? " (repeat " + std::to_string(repeat) + ")" : ""));
            result.ms = integer_at(digest, "ms");
            std::vector<std::string> unmet;
            for (const auto& item : array_at(digest, "assertions")) {
                const auto& assertion = item.as_object();
                if (const auto outcome = text_at(assertion, "outcome"); outcome != "passed") {
                    unmet.push_back(text_at(assertion, "assertion_id") + " " + outcome);
                    result.lines.insert(result.lines.end(),
                                        {unmet.back(), "  expected: " + text_at(assertion, "expectation"),
                                         "  happened: " + text_at(assertion, "detail")});
                }
            }
            if (!unmet.empty() && !digest.contains("reason")) {
                result.message = join(unmet, ", ");
            }
            if (const auto evidence = text_at(digest, "evidence"); !evidence.empty()) {
                result.lines.push_back("evidence: " + (output.empty() ? "" : output + "/") + evidence);
            }
            visit(result);
        });
    }

    [[nodiscard]] Case finding_case(const json::object& finding, bool known) const {
        const auto name = text_at(finding, "assertion_id") + " under " + text_at(finding, "cause");
        Case result{label(text_at(finding, "source")), name, "failure", "failed", text_at(finding, "detail")};
        if (known) {
            result.message = "known: " + text_at(finding, "reason");
            result.name += " (" + result.message + ")";
            result.mark = "skipped";
        }
        for (const auto& line : array_at(finding, "story")) {
            result.lines.push_back(text_at(line.as_object(), "label") + ": " + text_at(line.as_object(), "text"));
        }
        if (const auto also = texts_at(finding, "also"); !also.empty()) {
            result.lines.push_back("also with: " + join(also, "; "));
        }
        result.lines.push_back("stability: " + text_at(finding, "stability"));
        result.lines.push_back("reproduce: " + text_at(finding, "reproduce"));
        return result;
    }

    void visit_search(const CaseVisitor& visit) const {
        std::map<std::string, std::set<std::string>> unbroken;
        std::set<std::pair<std::string, std::string>> doubted;
        run_.for_each_trial([&](const json::object& digest) {
            const auto source = text_at(digest, "scenario");
            for (const auto& assertion : array_at(digest, "assertions")) {
                const auto id = text_at(assertion.as_object(), "assertion_id");
                unbroken[source].insert(id);
                if (assertion.at("outcome") != "passed") {
                    doubted.emplace(source, id);
                }
            }
        });
        std::set<std::string> broken;
        for (const bool known : {false, true}) {
            for (const auto& item : array_at(summary_, known ? "known_findings" : "findings")) {
                const auto source = text_at(item.as_object(), "source");
                unbroken[source].erase(text_at(item.as_object(), "assertion_id"));
                if (!known) {
                    broken.insert(source);
                }
                visit(finding_case(item.as_object(), known));
            }
        }
        for (const auto& item : array_at(summary_, "scenarios")) {
            const auto& scenario = item.as_object();
            const auto source = text_at(scenario, "scenario");
            auto search = judged(scenario, label(source), "the search");
            if (const auto covered = text_at(object_at(scenario, "coverage"), "text"); !covered.empty()) {
                search.lines.push_back("covered: " + covered);
            }
            // Its findings speak for a search that failed.
            const bool told = search.mark == "failure" && broken.contains(source);
            if (!told) {
                visit(search);
            }
            // One that was left unfinished, or in doubt, vouches for no assertion.
            if (search.mark.empty() || (told && finished(scenario))) {
                for (const auto& id : unbroken[source]) {
                    if (search.mark.empty() || !doubted.contains({source, id})) {
                        visit({label(source), id});
                    }
                }
            }
        }
    }

    const Run& run_;
    json::object summary_;
    std::map<std::string, std::string> labels_;
};

std::string time_attribute(std::int64_t ms) {
    return attribute("time", std::to_string(ms / 1000) + "." + std::to_string(1000 + ms % 1000).substr(1));
}

std::string as_xml(const Case& one) {
    const auto start =
        "    <testcase" + attribute("classname", one.scenario) + attribute("name", one.name) + time_attribute(one.ms);
    const auto text = escaped_lines(one.lines);
    if (one.mark.empty()) {
        return start + (text.empty() ? "/>\n" : "><system-out>" + text + "</system-out></testcase>\n");
    }
    return start + "><" + one.mark + attribute("message", one.message) +
           (one.mark == "skipped" ? "" : attribute("type", one.type)) + ">" +
           (text.empty() ? escaped(one.message) : text) + "</" + one.mark + "></testcase>\n";
}

std::string as_properties(const json::object& summary) {
    std::string properties;
    for (const auto& label : array_at(summary, "labels")) {
        properties += "<property" + attribute("name", text_at(label.as_object(), "name")) +
                      attribute("value", text_at(label.as_object(), "value")) + "/>";
    }
    return properties.empty() ? "" : "    <properties>" + properties + "</properties>\n";
}

struct Junit {
    static void write_run(const Run& run) {
        const Cases cases(run);
        // The totals come first, and the cases may not fit in memory, so they are made twice.
        std::size_t total = 0;
        std::map<std::string, std::size_t> marks;
        cases.for_each([&](const Case& one) {
            ++total;
            ++marks[one.mark];
        });
        const auto totals =
            attribute("name", "crashlab " + text_at(cases.summary(), "command")) +
            attribute("tests", std::to_string(total)) + attribute("failures", std::to_string(marks["failure"])) +
            attribute("errors", std::to_string(marks["error"])) + time_attribute(integer_at(cases.summary(), "ms"));
        run.write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + totals + ">\n  <testsuite" + totals +
                  attribute("skipped", std::to_string(marks["skipped"])) + ">\n");
        run.write(as_properties(cases.summary()));
        cases.for_each([&](const Case& one) { run.write(as_xml(one)); });
        run.write("  </testsuite>\n</testsuites>\n");
    }
};

} // namespace
} // namespace crashlab::junit

CRASHLAB_PLUGIN(crashlab::RunFormatOf<crashlab::junit::Junit>);
