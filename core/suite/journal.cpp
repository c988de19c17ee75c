#include "core/suite/journal.hpp"

#include <fcntl.h>

#include <crashlab/problem.hpp>
#include <fstream>

namespace crashlab {

void for_each_journal_line(const fs::path& run, const std::function<void(std::string_view)>& visit) {
    const auto path = run / journal_file;
    std::ifstream journal(path);
    checked(journal ? 0 : -1, "open", path.native());
    for (std::string line; std::getline(journal, line) && !journal.eof();) {
        visit(line);
    }
    checked(journal.bad() ? -1 : 0, "read", path.native());
}

void for_each_digest(const fs::path& run, const std::function<void(std::string_view)>& visit) {
    for_each_journal_line(run, [&](std::string_view line) {
        // Quotes inside a JSON string are escaped, so this finds only keys.
        if (line.find(R"("purpose":"test")") != std::string_view::npos ||
            line.find(R"("evidence":)") == std::string_view::npos) {
            visit(line);
            return;
        }
        auto digest = parse_object(line);
        if (!fs::exists(run / text_at(digest, "evidence"))) {
            digest.erase("evidence");
            digest.erase("ledger_sha256");
        }
        visit(json::serialize(digest));
    });
}

Journal::Journal(const OutputDirectory& directory) {
    const auto path = directory.path() / journal_file;
    if (fs::exists(path)) {
        std::int64_t size = 0;
        directory.publish(journal_file, [&](int kept) {
            for_each_journal_line(directory.path(), [&](std::string_view line) {
                const auto digest = parse_object(line);
                last_number_ = std::max(last_number_, integer_at(digest, "trial"));
                if (digest.at("verdict") != "error") {
                    earlier_.emplace(text_at(digest, "key"), Place{size, line.size()});
                    earlier_inputs_[text_at(digest, "scenario")] = text_at(digest, "inputs_sha256");
                    write_all(kept, std::string(line) + "\n", journal_file);
                    size += static_cast<std::int64_t>(line.size()) + 1;
                }
            });
        });
        // A trial may have stored its evidence and never reached the journal.
        for (const auto& entry : fs::directory_iterator(directory.path() / "trials")) {
            last_number_ =
                std::max<std::int64_t>(last_number_, std::strtoll(entry.path().filename().c_str(), nullptr, 10));
        }
    }
    file_.reset(checked(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600), "open", path.native()));
}

void Journal::append(const json::object& digest) {
    write_all(file_.get(), json::serialize(digest) + "\n", journal_file);
}

std::optional<json::object> Journal::recall(const std::string& key) {
    const auto first = earlier_.lower_bound(key);
    if (first == earlier_.end() || first->first != key) {
        return std::nullopt;
    }
    std::string line(first->second.size, '\0');
    checked(::pread(file_.get(), line.data(), line.size(), first->second.offset), "read", journal_file);
    earlier_.erase(first);
    return parse_object(line);
}

void Journal::check_unchanged(const std::string& scenario, const std::string& inputs_sha256) const {
    if (const auto earlier = earlier_inputs_.find(scenario);
        earlier != earlier_inputs_.end() && earlier->second != inputs_sha256) {
        throw Problem(CRASHLAB_INVALID, "run_not_resumable",
                      "the files of " + scenario + " have changed since this run began; start a new run");
    }
}

} // namespace crashlab
