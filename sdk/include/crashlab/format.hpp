#pragma once

#include <crashlab/abi/format.h>

#include <crashlab/evidence.hpp>
#include <crashlab/plugin.hpp>

namespace crashlab {

class FileSink {
  public:
    explicit FileSink(crashlab_file_sink sink) : sink_(sink) {}

    void write(std::string_view name, std::string_view content) const {
        sink_.write(sink_.context, bytes(name), bytes(content));
    }

  private:
    crashlab_file_sink sink_;
};

/// `Format` has `static json::object read_scenario(const json::object& request)` and
/// `static json::object read_agent(const std::string& path)`.
template <typename Format>
struct ScenarioFormatOf {
    static constexpr const char* id = CRASHLAB_SCENARIO_FORMAT;
    static constexpr crashlab_scenario_format table{
        sizeof(crashlab_scenario_format),
        [](crashlab_bytes request, crashlab_sink sink) {
            return answer(sink, [&] { return Format::read_scenario(parse_object(view(request))); });
        },
        [](crashlab_bytes path, crashlab_sink sink) {
            return answer(sink, [&] { return Format::read_agent(std::string(view(path))); });
        }};
};

/// `Format` has `static json::object write_trial(const Evidence&, FileSink)` and
/// `static json::object read_trial(const json::object& request)`.
template <typename Format>
struct ReportFormatOf {
    static constexpr const char* id = CRASHLAB_REPORT_FORMAT;
    static constexpr crashlab_report_format table{
        sizeof(crashlab_report_format),
        [](const crashlab_evidence* evidence, crashlab_file_sink files, crashlab_sink sink) {
            return answer(sink, [&] { return Format::write_trial(Evidence(evidence), FileSink(files)); });
        },
        [](crashlab_bytes request, crashlab_sink sink) {
            return answer(sink, [&] { return Format::read_trial(parse_object(view(request))); });
        }};
};

} // namespace crashlab
