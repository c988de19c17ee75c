#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace crashlab {

struct DnsQuestion {
    /// In lower case, with no final dot.
    std::string name;
    bool wants_ipv4 = false;
    /// The header and the question as sent, which an answer repeats.
    std::string echo;
};

/// Nothing, unless the datagram is a query with one well-formed question (RFC 1035).
std::optional<DnsQuestion> parse_dns_query(std::string_view datagram);

/// With an empty address, the answer is that the name does not exist.
std::string dns_answer(const DnsQuestion& question, const std::string& ipv4_address);

} // namespace crashlab
