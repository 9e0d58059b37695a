#pragma once

#include <string>
#include <vector>

namespace rankbind {

using Row = std::vector<std::string>;

// Aligned columns, two spaces apart. An empty cell is shown as "-".
std::string format_table(const std::vector<Row>& rows);

}  // namespace rankbind
