#include "stand_in_driver.h"

#include <ffnvcodec/dynlink_cuda.h>
// These need the header above.
#include <ffnvcodec/dynlink_cuviddec.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "media/ffmpeg.h"

extern "C" {
#include <libavutil/pixdesc.h>

StandInDriver stand_in_driver;
}

namespace {

using viva::av::Own;
using viva::av::Ptr;

StandInDriver& driver = stand_in_driver;
constexpr auto kFailure = static_cast<CUresult>(2);

CUcontext ModelsContext() { return reinterpret_cast<CUcontext>(&driver); }

CUdeviceptr OnDevice(void* memory) {
  return reinterpret_cast<std::uintptr_t>(memory) + StandInDriver::kElsewhere;
}

std::uint8_t* OnHost(CUdeviceptr memory) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::uint8_t*>(memory - StandInDriver::kElsewhere);
}

class Decoder {
 public:
  explicit Decoder(const CUVIDDECODECREATEINFO& info)
      : width_(static_cast<int>(info.ulTargetWidth)),
        height_(static_cast<int>(info.ulTargetHeight)),
        layout_(*av_pix_fmt_desc_get(info.bitDepthMinus8 ? AV_PIX_FMT_P010 : AV_PIX_FMT_NV12)) {
    AVFormatContext* opened = nullptr;
    avformat_open_input(&opened, driver.video.c_str(), nullptr, nullptr);
    const Ptr<AVFormatContext> file = Own(opened);
    avformat_find_stream_info(opened, nullptr);
    const AVCodecParameters* parameters = opened->streams[0]->codecpar;
    software_ = Own(avcodec_alloc_context3(avcodec_find_decoder(parameters->codec_id)));
    avcodec_parameters_to_context(software_.get(), parameters);
    software_->opaque = this;
    // NVDEC has a picture as soon as it is decoded, and not only when it is due to be shown.
    software_->get_buffer2 = [](AVCodecContext* codec, AVFrame* frame, int flags) {
      const int code = avcodec_default_get_buffer2(codec, frame, flags);
      auto& self = *static_cast<Decoder*>(codec->opaque);
      self.pictures_[self.current_] = Own(av_frame_clone(frame));
      return code;
    };
    avcodec_open2(software_.get(), nullptr, nullptr);
  }

  void Decode(const CUVIDPICPARAMS& picture) {
    current_ = picture.CurrPicIdx;
    const Ptr<AVPacket> packet = Own(av_packet_alloc());
    av_new_packet(packet.get(), static_cast<int>(picture.nBitstreamDataLen));
    std::memcpy(packet->data, picture.pBitstreamData, packet->size);
    avcodec_send_packet(software_.get(), packet.get());
    const Ptr<AVFrame> shown = Own(av_frame_alloc());
    while (avcodec_receive_frame(software_.get(), shown.get()) >= 0) continue;
  }

  int pitch() const { return 2 * width_ + 64; }

  std::uint8_t* Map(int index) {
    const AVFrame& frame = *pictures_.at(index);
    const AVPixFmtDescriptor* planar =
        av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
    mapped_.assign(std::size_t{2} * pitch() * height_, 0);
    std::uint8_t* planes[4] = {mapped_.data(), mapped_.data() + std::ptrdiff_t{pitch()} * height_};
    const int pitches[4] = {pitch(), pitch()};
    for (int c = 0; c < 3; ++c) {
      std::vector<std::uint16_t> row(std::min(width_, frame.width) >> (c > 0));
      const int length = static_cast<int>(row.size());
      for (int y = 0; y < std::min(height_, frame.height) >> (c > 0); ++y) {
        av_read_image_line(row.data(), const_cast<const std::uint8_t**>(frame.data), frame.linesize,
                           planar, 0, y, c, length, 0);
        av_write_image_line(row.data(), planes, pitches, &layout_, 0, y, c, length);
      }
    }
    if (driver.spoils_pixels) mapped_[0] ^= 0x80;
    return mapped_.data();
  }

 private:
  int width_;
  int height_;
  const AVPixFmtDescriptor& layout_;
  Ptr<AVCodecContext> software_;
  int current_ = 0;
  std::map<int, Ptr<AVFrame>> pictures_;
  std::vector<std::uint8_t> mapped_;
};

}  // namespace

// Every other function of the driver does nothing, and succeeds.
extern "C" {

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = driver.in_context ? ModelsContext() : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  driver.mistakes += context != ModelsContext();
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext /*context*/) {
  ++driver.mistakes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute /*alignment*/, CUdevice /*device*/) {
  *value = 512;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr* memory, std::size_t bytes) {
  if (--driver.allocations_left < 0) return kFailure;
  ++driver.held;
  *memory = OnDevice(std::malloc(bytes));
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr memory) {
  --driver.held;
  std::free(OnHost(memory));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream /*stream*/) {
  const bool downloads = copy->dstMemoryType == CU_MEMORYTYPE_HOST;
  driver.planes_downloaded += downloads;
  auto* to = downloads ? static_cast<std::uint8_t*>(copy->dstHost) : OnHost(copy->dstDevice);
  for (std::size_t y = 0; y < copy->Height; ++y) {
    std::memcpy(to + y * copy->dstPitch, OnHost(copy->srcDevice) + y * copy->srcPitch,
                copy->WidthInBytes);
  }
  return CUDA_SUCCESS;
}

CUresult cuvidGetDecoderCaps(CUVIDDECODECAPS* caps) {
  caps->bIsSupported = driver.has_codec;
  caps->nMaxWidth = caps->nMaxHeight = 4096;
  caps->nMaxMBCount = 65536;
  caps->nOutputFormatMask = 0xFFFF;
  return CUDA_SUCCESS;
}

CUresult cuvidCreateDecoder(CUvideodecoder* decoder, CUVIDDECODECREATEINFO* info) {
  if (info->CodecType == cudaVideoCodec_AV1) return kFailure;
  ++driver.held;
  *decoder = new Decoder(*info);
  return CUDA_SUCCESS;
}

CUresult cuvidDestroyDecoder(CUvideodecoder decoder) {
  --driver.held;
  delete static_cast<Decoder*>(decoder);
  return CUDA_SUCCESS;
}

CUresult cuvidDecodePicture(CUvideodecoder decoder, CUVIDPICPARAMS* picture) {
  if (driver.pictures_left-- == 0) return kFailure;
  ++driver.pictures;
  static_cast<Decoder*>(decoder)->Decode(*picture);
  return CUDA_SUCCESS;
}

CUresult cuvidMapVideoFrame64(CUvideodecoder decoder, int index, CUdeviceptr* surface,
                              unsigned* pitch, CUVIDPROCPARAMS* /*parameters*/) {
  *surface = OnDevice(static_cast<Decoder*>(decoder)->Map(index));
  *pitch = static_cast<Decoder*>(decoder)->pitch();
  return CUDA_SUCCESS;
}

}  // extern "C"
