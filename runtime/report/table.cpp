#include "runtime/report/table.hpp"

#include <algorithm>

namespace rankbind {

std::string format_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()), 1);
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string_view cell = row[column].empty() ? "-" : std::string_view(row[column]);
      text += cell;
      text.append(column + 1 < row.size() ? widths[column] + 2 - cell.size() : 0, ' ');
    }
    text += '\n';
  }
  return text;
}

}  // namespace rankbind
