#pragma once

#include <toml++/toml.h>

#include <string_view>

namespace rankbind {

// The document, with every key in lower case. Keys and values keep their source lines.
// Throws InputError, which starts with `name_for_messages` and the line, for bad syntax, for keys
// that differ only in letter case, and past 16 levels of brackets, 16 parts in a dotted key, or
// 20000 table headers and dots outside strings.
toml::table parse_toml(std::string_view text, std::string_view name_for_messages);

}  // namespace rankbind
