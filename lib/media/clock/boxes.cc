#include "media/clock/boxes.h"

namespace viva {

std::vector<FileBox> BoxesIn(const FilePart& part) {
  constexpr std::size_t kMostBoxes = 4096;
  std::vector<FileBox> boxes;
  for (FilePart rest = part; rest.size() >= 8 && boxes.size() < kMostBoxes;) {
    std::uint64_t size = rest.Number(0, 4);
    const std::uint64_t head = size == 1 ? 16 : 8;
    if (size <= 1) size = size == 0 ? rest.size() : rest.Number(8, 8);
    std::string type = rest.Bytes(4, 4);
    if (size < head || type == "moof") break;
    boxes.push_back({std::move(type), rest.Part(head, size - head)});
    rest = rest.Part(size);
  }
  return boxes;
}

FilePart BoxIn(const FilePart& part, std::string_view type) {
  for (const FileBox& box : BoxesIn(part)) {
    if (box.type == type) return box.body;
  }
  return part.Part(0, 0);
}

}  // namespace viva
