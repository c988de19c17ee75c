#pragma once

#include <cstdint>

// What the plugin and its program in the pod, `crashlab-pod`, agree on.
namespace crashlab::kubernetes::layout {

/// Where the archive is unpacked. Paths below are those of the box, and lie beneath this until it starts.
inline constexpr const char* stage = "/.crashlab-stage";
inline constexpr const char* own_directory = "/.crashlab";
inline constexpr const char* program = "/.crashlab/pod";
/// JSON: {merged: directories to fill up from the image, hiding: those not to, fallbacks: paths that give way to it,
/// last: the archive's last entry}
inline constexpr const char* plan = "/.crashlab/plan.json";
/// The kubelet gives each container a writable file on the node, whose text it publishes. This keeps it out of reach.
inline constexpr const char* termination_log = "/.crashlab/locked/termination-log";

/// The init container has each writable place's volume at this plus its index.
inline constexpr const char* volume_prefix = "/.crashlab-volume-";
/// A volume's top is root's. The box gets this directory in it, which is the agent's.
inline constexpr const char* owned_part = "own";

/// On loopback, until the lab has connected. The pod then sends one line of JSON:
/// {variables: its environment, stray_volumes: the other mounts that it could write to}
inline constexpr std::uint16_t channel_port = 61532;

/// A probe takes an IP address on each line, and answers with one of these.
inline constexpr char reached = 'y';
inline constexpr char not_reached = 'n';

} // namespace crashlab::kubernetes::layout
