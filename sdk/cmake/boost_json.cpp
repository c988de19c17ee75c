// Compiled into a plugin, where it stays hidden. The calls of a plugin that linked the shared library would be bound to
// the host's copy, which may be of another version of Boost.
#include <boost/json/src.hpp>
