#include "formats/columns.h"

#include <algorithm>
#include <cstring>

namespace whydiff::formats {
namespace {

template <typename Base>
class Table final : public Base, public Columns {
 public:
  Table(Reader values, Columns columns)
      : Base(values->dtype(), values->shape()), Columns(std::move(columns)), values_(std::move(values)) {}

  const std::byte* read(std::int64_t first, std::int64_t length, std::byte* scratch) const override {
    return values_->read(first, length, scratch);
  }
  Tensor load() const override { return values_->load(); }

 private:
  Reader values_;
};

Reader table_of(Reader values, Columns columns, bool is_coarse) {
  if (is_coarse) return std::make_shared<Table<Coarse>>(std::move(values), std::move(columns));
  return std::make_shared<Table<TensorReader>>(std::move(values), std::move(columns));
}

bool is_coarse(const Reader& reader) { return dynamic_cast<const Coarse*>(reader.get()) != nullptr; }

}  // namespace

Reader with_columns(Reader values, Columns columns) {
  const bool coarse = is_coarse(values);
  return table_of(std::move(values), std::move(columns), coarse);
}

const Columns* columns_of(const Reader& reader) { return dynamic_cast<const Columns*>(reader.get()); }

Reader selected_columns(const Reader& table, const Shape& positions) {
  const Columns& all = *columns_of(table);
  const Columns::Counter counter = all.counter.value_or(Columns::Counter{});
  Columns kept{.count = std::ssize(positions), .words = all.words, .printing_error = all.printing_error};
  std::vector<bool> is_kept(all.count);
  for (const std::int64_t position : positions) {
    kept.headings.push_back(position == kCounter ? counter.heading : all.headings[position]);
    if (position != kCounter) is_kept[position] = true;
  }
  for (std::int64_t position = 0; position < all.count; ++position) {
    if (!is_kept[position]) kept.unpaired.push_back(all.headings[position]);
  }

  const Tensor values = table->load();
  const std::int64_t rows = values.size() / all.count;
  const std::size_t bytes = size_of(values.dtype());
  Tensor result(values.dtype(), {rows, kept.count});
  std::byte* cell = result.writable_data();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const std::int64_t position : positions) {
      if (position == kCounter) {
        const double number = counter.first + static_cast<double>(row);
        convert_elements(DType::f64, reinterpret_cast<const std::byte*>(&number), values.dtype(), cell, 1);
      } else {
        std::memcpy(cell, values.data() + (row * all.count + position) * bytes, bytes);
      }
      cell += bytes;
    }
  }
  return table_of(reader_of(result), std::move(kept), is_coarse(table));
}

}  // namespace whydiff::formats
