#include "core/evidence/ledger.hpp"

#include <crashlab/boundary.hpp>

namespace crashlab {
namespace {

constexpr std::string_view header = R"({"format":"crashlab.ledger","version":1})";

crashlab_bytes find_bytes(const Ledger::Named& entries, crashlab_bytes name) {
    const auto found = entries.find(view(name));
    return found != entries.end() ? bytes(found->second) : crashlab_bytes{};
}

} // namespace

std::size_t Ledger::add_event(std::string_view type, const json::object& fields) {
    const auto seq = events_.size();
    const auto elapsed = std::chrono::steady_clock::now() - began_;
    const auto rest = json::serialize(fields);
    std::string line = R"({"type":")";
    line.append(type).append(R"(","seq":)").append(std::to_string(seq)).append(R"(,"ms":)");
    line.append(std::to_string(elapsed / std::chrono::milliseconds(1))).append(fields.empty() ? "" : ",");
    line.append(rest, 1).shrink_to_fit();
    event_bytes_ += line.size();
    events_.push_back(std::move(line));
    return seq;
}

void Ledger::amend_event(std::size_t seq, std::string_view key, const json::value& value) {
    auto& line = events_.at(seq);
    auto event = parse_object(line);
    event[key] = value;
    event_bytes_ -= line.size();
    line = json::serialize(event);
    event_bytes_ += line.size();
}

void Ledger::set_fact(std::string_view name, const json::object& value) {
    facts_[std::string(name)] = json::serialize(value);
}

void Ledger::set_blob(std::string_view name, std::string bytes) {
    blobs_[std::string(name)] = std::move(bytes);
}

json::object Ledger::fact(std::string_view name) const {
    const auto found = facts_.find(name);
    return found != facts_.end() ? parse_object(found->second) : json::object();
}

crashlab_evidence Ledger::evidence() const {
    return {sizeof(crashlab_evidence),
            const_cast<Ledger*>(this), // NOLINT(*-const-cast): the table only reads.
            [](void* self, crashlab_bytes name) { return find_bytes(static_cast<Ledger*>(self)->facts_, name); },
            [](void* self) { return static_cast<Ledger*>(self)->events_.size(); },
            [](void* self, std::size_t seq) {
                const auto& events = static_cast<Ledger*>(self)->events_;
                return seq < events.size() ? bytes(events[seq]) : crashlab_bytes{};
            },
            [](void* self, crashlab_bytes name) { return find_bytes(static_cast<Ledger*>(self)->blobs_, name); }};
}

void Ledger::serialize(const std::function<void(std::string_view)>& write) const {
    constexpr std::size_t piece_size = std::size_t{64} << 10U;
    std::string piece = std::string(header) + "\n";
    for (const auto& [name, value] : facts_) {
        piece.append(R"({"fact":")").append(name).append(R"(","value":)").append(value).append("}\n");
    }
    for (const auto& event : events_) {
        piece.append(event).append("\n");
        if (piece.size() >= piece_size) {
            write(std::exchange(piece, {}));
        }
    }
    write(piece);
}

Ledger Ledger::parse(std::string_view text) {
    const auto lines = split(text, '\n');
    if (lines.front() != header) {
        throw invalid("not a ledger that this version of Crash Lab can read");
    }
    Ledger ledger;
    for (const auto line : lines) {
        if (line.starts_with(R"({"type":)")) {
            ledger.events_.emplace_back(line);
        } else if (line.starts_with(R"({"fact":)")) {
            const auto entry = parse_object(line);
            ledger.set_fact(text_at(entry, "fact"), object_at(entry, "value"));
        }
    }
    return ledger;
}

} // namespace crashlab
