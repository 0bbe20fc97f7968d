#include "image_decoder.hpp"

#include "onnxhl/core/limits.hpp"

#ifdef ONNXHL_WITH_IMAGES

#include <algorithm>
#include <csetjmp>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include <png.h>
#include <turbojpeg.h>

#include "image/exif.hpp"

namespace onnxhl::cli {
namespace {

/// The pixels in file order, with four channels. The fourth channel scales the other three: it is alpha, or the
/// inverted K of CMYK.
struct StoredImage {
  Tensor samples;
  std::size_t orientation = 1;
  /// The note to report if the fourth channel of any pixel is below its maximum.
  const char* premultiplication_note = "transparency blended onto black";
  std::string warning = {};
};

Tensor allocate_samples(DType dtype, Index height, Index width) {
  // A small file can declare very large dimensions, so they are checked before allocation.
  constexpr Index max_pixel_count = Index{1} << 28;
  if (multiply_checked(height, width) > max_pixel_count)
    fail(ErrorKind::limit, "the image size ({}x{}) must not exceed {} pixels", width, height, max_pixel_count);
  return {dtype, {height, width, 4}};
}

[[noreturn]] void throw_corrupt_image(std::string_view cause) {
  fail(ErrorKind::invalid_input, "the file is corrupt: {}", cause);
}

/// Decodes a PNG file with libpng's low-level interface. The simplified interface would apply the file's gamma, which
/// the image loaders used in training ignore.
class PngDecoder {
 public:
  explicit PngDecoder(std::string_view bytes) : unread_(bytes) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredImage decode(bool keep_16_bits) {
    if (info_ == nullptr) fail(ErrorKind::limit, "cannot allocate the PNG decoder: out of memory");
    call_with_error_handler([&] {
      png_set_read_fn(png_, this, read_callback);
      png_read_info(png_, info_);
      png_set_expand(png_);
      keep_16_bits ? png_set_swap(png_) : png_set_scale_16(png_);
      png_set_gray_to_rgb(png_);
      png_set_add_alpha(png_, 0xFFFF, PNG_FILLER_AFTER);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const DType dtype = png_get_bit_depth(png_, info_) == 16 ? DType::uint16 : DType::uint8;
    const Tensor samples = allocate_samples(dtype, png_get_image_height(png_, info_), png_get_image_width(png_, info_));
    std::vector<png_bytep> rows;
    for (Index y = 0; y < samples.shape()[0]; ++y)
      rows.push_back(reinterpret_cast<png_bytep>(samples.raw_data()) +
                     y * samples.strides()[0] * get_element_bytes(dtype));
    call_with_error_handler([&] {
      png_read_image(png_, rows.data());
      png_read_end(png_, info_);
    });
    return {samples, find_orientation().value_or(1)};
  }

 private:
  std::optional<std::size_t> find_orientation() const {
    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &exif_size, &exif);
    std::optional<std::size_t> orientation = read_exif_orientation({reinterpret_cast<const char*>(exif), exif_size});
    png_textp chunks = nullptr;
    const auto chunk_count = static_cast<std::size_t>(png_get_text(png_, info_, &chunks, nullptr));
    for (const png_text& chunk : std::span(chunks, chunk_count)) {
      const std::string_view key = chunk.key;
      if (!orientation && (key == "Raw profile type exif" || key == "Raw profile type APP1"))
        orientation = read_exif_orientation(decode_raw_profile(chunk.text));
    }
    return orientation;
  }

  /// Invokes `action` and converts a libpng error to an Error. libpng exits `action` by longjmp, so `action` must not
  /// own objects with destructors.
  template <class Action>
  void call_with_error_handler(const Action& action) {
    if (setjmp(png_jmpbuf(png_)) != 0) throw_corrupt_image(error_message_);
    action();
  }

  static void read_callback(png_structp png, png_bytep destination, std::size_t size) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (unread.size() < size) png_error(png, "unexpected end of file");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(destination), size));
  }

  static void error_callback(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->error_message_ = message;
    png_longjmp(png, 1);
  }

  static void warning_callback(png_structp /*png*/, png_const_charp /*message*/) {}

  std::string_view unread_;
  std::string error_message_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, error_callback, warning_callback);
  png_infop info_ = png_create_info_struct(png_);
};

StoredImage decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, void (*)(tjhandle)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  // Many valid camera files cause a warning. A truncated file does too, but has no end-of-image marker after its last
  // scan.
  const std::size_t end_of_image = bytes.rfind("\xff\xd9");
  const bool is_complete = end_of_image != std::string_view::npos && end_of_image > bytes.rfind("\xff\xda");
  std::string warning;
  const auto check_status = [&](int status) {
    if (status == 0) return;
    warning = tj3GetErrorStr(decoder.get());
    const bool is_fatal = tj3GetErrorCode(decoder.get()) != TJERR_WARNING;
    if (is_fatal || !is_complete) throw_corrupt_image(warning);
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  constexpr int max_scan_count = 500;  // This bounds the decoding time of a progressive file.
  check_status(tj3Set(decoder.get(), TJPARAM_SCANLIMIT, max_scan_count));
  check_status(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  const int width = tj3Get(decoder.get(), TJPARAM_JPEGWIDTH);
  const int height = tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT);
  const int color_space = tj3Get(decoder.get(), TJPARAM_COLORSPACE);
  if (width <= 0 || height <= 0) throw_corrupt_image("its width and height must be positive");
  const Tensor samples = allocate_samples(DType::uint8, height, width);
  // libjpeg-turbo may report an error that follows a warning as a warning. Zero-filling detects this, because the last
  // pixel's alpha then remains 0.
  std::fill_n(samples.raw_data(), samples.bytes(), std::byte{0});
  // JPEG files store CMYK inverted, so the channels are equivalent to red, green, blue and a brightness factor.
  const bool is_cmyk = color_space == TJCS_CMYK || color_space == TJCS_YCCK;
  check_status(tj3Decompress8(decoder.get(), data, bytes.size(), samples.data<std::uint8_t>(), 0,
                              is_cmyk ? TJPF_CMYK : TJPF_RGBA));
  if (!is_cmyk && samples.data<std::uint8_t>()[samples.size() - 1] == 0) throw_corrupt_image(warning);
  return {samples, find_jpeg_orientation(bytes).value_or(1), "converted from CMYK", warning};
}

/// Returns a view of `samples` with the reflection and rotation of the EXIF `orientation` applied.
Tensor apply_orientation(const Tensor& samples, std::size_t orientation) {
  Shape shape = samples.shape();
  Strides strides{shape[1] * 4, 4, 1};
  Index offset = 0;
  const auto reverse_axis = [&](std::size_t axis) {
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  };
  if (orientation > 4) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  const std::size_t reflection_index = (orientation - 1) % 4;
  if (reflection_index == 1 || reflection_index == 2) reverse_axis(1);
  if (reflection_index == 2 || reflection_index == 3) reverse_axis(0);
  return samples.as_strided(shape, strides, offset);
}

/// Writes the colour channels of `samples`, multiplied by the fourth channel, to `destination`. Returns true if the
/// fourth channel of any pixel is below its maximum.
template <class Sample>
bool premultiply(Sample* destination, const Tensor& samples) {
  constexpr std::uint32_t max_sample = std::numeric_limits<Sample>::max();
  bool has_partial_alpha = false;
  for (Index y = 0; y < samples.shape()[0]; ++y) {
    const Sample* row = samples.data<Sample>() + y * samples.strides()[0];
    for (Index x = 0; x < samples.shape()[1]; ++x) {
      const Sample* pixel = row + x * samples.strides()[1];
      const std::uint32_t alpha = pixel[3];
      for (const int channel : {0, 1, 2})
        *destination++ = static_cast<Sample>((pixel[channel] * alpha + max_sample / 2) / max_sample);
      has_partial_alpha = has_partial_alpha || alpha != max_sample;
    }
  }
  return has_partial_alpha;
}

}  // namespace

DecodedImage decode_image(std::string_view bytes, bool keep_16_bits) {
  const StoredImage stored =
      image_format(bytes) == ImageFormat::png ? PngDecoder(bytes).decode(keep_16_bits) : decode_jpeg(bytes);
  const Tensor samples = apply_orientation(stored.samples, stored.orientation);
  DecodedImage image{Tensor(samples.dtype(), {samples.shape()[0], samples.shape()[1], 3})};
  const bool has_partial_alpha = samples.dtype() == DType::uint16
                                     ? premultiply(image.pixels.data<std::uint16_t>(), samples)
                                     : premultiply(image.pixels.data<std::uint8_t>(), samples);
  if (!stored.warning.empty()) image.notes.push_back(text("read despite \"{}\"", stored.warning));
  if (stored.orientation != 1) image.notes.emplace_back("turned upright");
  if (has_partial_alpha) image.notes.emplace_back(stored.premultiplication_note);
  return image;
}

}  // namespace onnxhl::cli

#else

onnxhl::cli::DecodedImage onnxhl::cli::decode_image(std::string_view /*bytes*/, bool /*keep_16_bits*/) {
  fail(ErrorKind::unsupported, "this onnxhl was built without libpng and libjpeg-turbo: use a .npy file instead");
}

#endif
