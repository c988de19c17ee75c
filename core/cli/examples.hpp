#pragma once

#include <map>
#include <string>
#include <vector>

namespace crashlab {

/// For the help and the manual. A plugin's verb brings its own.
inline std::vector<std::string> core_examples(const std::string& verb) {
    static const std::map<std::string, std::vector<std::string>> examples{
        {"test",
         {"crashlab test builtin:protected-file-write", "crashlab test refund.toml --repeat 20",
          "crashlab test scenarios/ --output run-1 --junit junit.xml"}},
        {"report",
         {"crashlab report run-1 --verify-artifacts", "crashlab report run-2 --baseline run-1",
          "crashlab report shard-1 shard-2 --html report.html"}},
        {"validate", {"crashlab validate scenarios/", "crashlab validate scenario.json --agent agent.json"}},
        {"examples", {"crashlab examples"}},
        {"describe-agent", {"crashlab describe-agent my-agent/agent.json"}},
        {"prepare", {"crashlab prepare", "crashlab prepare --backend docker --image python:3.12 --pull"}},
        {"plugins",
         {"crashlab plugins list", "crashlab plugins new fixture stock",
          "crashlab plugins check stock/build/stock.so"}},
        {"gc", {"crashlab gc", "crashlab gc --backend docker"}},
        {"schema", {"crashlab schema > crashlab.schema.json"}},
    };
    const auto found = examples.find(verb);
    return found == examples.end() ? std::vector<std::string>() : found->second;
}

} // namespace crashlab
