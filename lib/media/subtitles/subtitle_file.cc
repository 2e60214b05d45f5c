#include "media/subtitles/subtitle_file.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "media/subtitles/subtitles.h"
#include "media/subtitles/text_encoding.h"

namespace viva {
namespace {

constexpr std::int64_t kMostBytes = 64 << 20;
constexpr int kTextBufferBytes = 32 << 10;

absl::StatusOr<std::string> ReadBytes(const ByteSource& source) {
  if (source.stamp().size == 0) return MediaError("it is empty");
  if (source.stamp().size > kMostBytes)
    return MediaError("it is larger than ", kMostBytes >> 20, " MiB");
  std::string bytes(source.stamp().size, '\0');
  RETURN_IF_ERROR(source.Read(0, bytes).status());
  return bytes;
}

int ReadFromText(void* text, std::uint8_t* buffer, int size) {
  std::string_view& rest = *static_cast<std::string_view*>(text);
  const std::string_view next = rest.substr(0, size);
  std::ranges::copy(next, buffer);
  rest.remove_prefix(next.size());
  return next.empty() ? AVERROR_EOF : static_cast<int>(next.size());
}

// No cues if the text is not in this format.
Cues ParseAs(const char* format_name, std::string_view text) {
  const av::QuietLog log;
  auto* buffer = static_cast<std::uint8_t*>(av_malloc(kTextBufferBytes));
  const av::Ptr<AVIOContext> io = av::Own(
      avio_alloc_context(buffer, kTextBufferBytes, 0, &text, ReadFromText, nullptr, nullptr));
  AVFormatContext* opened = av::Own(avformat_alloc_context()).release();
  opened->pb = io.get();
  opened->io_open = [](auto...) { return AVERROR(EPERM); };
  const AVInputFormat* kind = av_find_input_format(format_name);
  if (avformat_open_input(&opened, "", kind, nullptr) < 0) return {};
  const av::Ptr<AVFormatContext> format(opened);
  if (format->nb_streams == 0) return {};

  SubtitlePackets packets;
  while (av_read_frame(opened, packets.emplace_back(av::Own(av_packet_alloc())).get()) >= 0) {
  }
  packets.pop_back();
  return DecodeSubtitles(*format->streams[0]->codecpar, packets, format->streams[0]->time_base);
}

// In WebVTT every line with an arrow starts a cue. FFmpeg wants a blank line before it, and stops
// at the first block that is no cue, so it is given the cues alone.
std::string CuesOfWebVtt(std::string_view text) {
  std::string cues = "WEBVTT\n";
  bool in_cue = false;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const bool starts_cue = absl::StrContains(line, "-->") && !line.starts_with("NOTE");
    in_cue = starts_cue || (in_cue && !line.empty());
    if (in_cue)
      absl::StrAppend(&cues, starts_cue ? "\n" : "", absl::StripLeadingAsciiWhitespace(line),
                      " \n");
  }
  return cues;
}

// An export is on the player's clock, and notes where that is not the picture's.
std::optional<double> FirstFrameNotedIn(std::string_view text) {
  std::uint32_t milliseconds = 0;
  const bool is_noted = absl::ConsumePrefix(&text, "WEBVTT\n\nNOTE first frame at ") &&
                        absl::SimpleAtoi(text.substr(0, text.find(" ms")), &milliseconds);
  return is_noted ? std::optional(milliseconds / 1000.0) : std::nullopt;
}

// As with videos, content decides. SubRip has no header to go by.
Cues Parse(std::string_view text) {
  if (text.starts_with("WEBVTT")) return ParseAs("webvtt", CuesOfWebVtt(text));
  return ParseAs(absl::StrContains(text, "\nDialogue:") ? "ass" : "srt", text);
}

}  // namespace

absl::StatusOr<SubtitleFile> ReadSubtitleFile(const ByteSource& source,
                                              const std::string& encoding) {
  ASSIGN_OR_RETURN(std::string bytes, ReadBytes(source));
  const std::string used = encoding.empty() ? DetectEncoding(bytes) : encoding;
  if (used.empty())
    return MediaError("its encoding cannot be told; name it with subtitle_encoding");
  const bool is_ascii = std::ranges::all_of(bytes, absl::ascii_isascii);
  ASSIGN_OR_RETURN(const std::string decoded, DecodeText(std::move(bytes), used));
  const std::string text = absl::StrReplaceAll(decoded, {{"\ufeff", ""},
                                                         {std::string_view("\0", 1), ""},
                                                         {"\r\r\n", "\n"},
                                                         {"\r\n", "\n"},
                                                         {"\r", "\n"}});

  const std::string_view content = absl::StripLeadingAsciiWhitespace(text);
  SubtitleFile file{.cues = Parse(content), .first_frame = FirstFrameNotedIn(content)};
  if (file.cues.empty()) return MediaError("it holds no cue in SubRip, WebVTT, ASS or SSA");
  if (encoding.empty() && !is_ascii && !used.starts_with("UTF")) file.guessed_encoding = used;
  return file;
}

}  // namespace viva
