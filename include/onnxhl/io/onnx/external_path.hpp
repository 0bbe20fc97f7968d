#pragma once

// Resolves the location of external data, and refuses one that leads out of the model's directory.

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "onnxhl/io/files.hpp"
#include "onnxhl/io/read.hpp"

namespace onnxhl::io::detail {

class ExternalPathResolver {
 public:
  using Path = std::filesystem::path;

  [[gnu::cold]] ExternalPathResolver(const Source& model, const ReadOptions& options)
      : model_(&model), options_(&options) {}

  /// Returns the canonical path of the file `location`.
  [[gnu::cold]] Path resolve(const std::string& location) const {
    if (options_->external_folder.empty() && !model_->path()) {
      fail(ErrorKind::file,
           "its data is in the file '{}', and a buffer has no directory: read by path, or set "
           "ReadOptions::external_folder",
           location);
    }
    const Path relative = from_utf8(location).lexically_normal();
    if (relative.empty() || location.contains('\0')) {
      fail(ErrorKind::invalid_model, "the location of its data, '{}', is not a file name", location);
    }
    if (!relative.has_root_path() && *relative.begin() != "..") {
      const std::vector<Path> model_links = model_->path() ? follow_links(*model_->path()) : std::vector<Path>();
      const Path directory = make_canonical(find_directory(model_links, relative), relative);
      Path file = make_canonical(directory / relative);
      if (is_inside(file, directory)) return file;
      for (const Path& link : follow_links(directory / relative)) {
        if (is_repository_blob(link, directory, model_links) && is_stored_blob(file, link)) return file;
      }
    }
    fail(ErrorKind::invalid_model, "its data file '{}' is outside the model's directory: copy the file into it",
         location);
  }

 private:
  /// If only the model is a link, its data is beside one of the paths that the link leads to.
  [[gnu::cold]] Path find_directory(const std::vector<Path>& model_links, const Path& relative) const {
    if (!options_->external_folder.empty()) return options_->external_folder;
    for (const Path& link : model_links) {
      if (std::error_code ignored; std::filesystem::exists(link.parent_path() / relative, ignored))
        return link.parent_path();
    }
    return model_links.front().parent_path();
  }

  // The Hugging Face cache links CACHE/REPO/snapshots/REVISION/FILE to CACHE/REPO/blobs/ETAG. That is either the
  // file itself or a link to CACHE/blobs/XX/HASH, which all repositories share.

  /// Returns true if `link` is REPO/blobs/ETAG, for the repository of the model or of the snapshot `directory`.
  [[gnu::cold]] static bool is_repository_blob(const Path& link, const Path& directory,
                                               const std::vector<Path>& model_links) {
    const Path blobs = link.parent_path();
    if (blobs.filename() != "blobs") return false;
    return is_inside(directory, blobs.parent_path() / "snapshots") ||
           std::ranges::any_of(model_links, [&](const Path& model) { return model.parent_path() == blobs; });
  }

  /// Returns true if `file` is `blob` itself, or is in the shared store of the same cache.
  [[gnu::cold]] static bool is_stored_blob(const Path& file, const Path& blob) {
    const Path cache = blob.parent_path().parent_path().parent_path();
    return file == blob || file.parent_path().parent_path() == cache / "blobs";
  }

  /// Returns the canonical form of `path`. On failure, the error names `path / file_name`.
  [[gnu::cold]] static Path make_canonical(const Path& path, const Path& file_name = {}) {
    std::error_code error;
    Path canonical = std::filesystem::canonical(path, error);
    if (error) throw_file_error("read", file_name.empty() ? path : path / file_name, error);
    return canonical;
  }

  static bool is_inside(const Path& path, const Path& directory) {
    return std::mismatch(directory.begin(), directory.end(), path.begin(), path.end()).first == directory.end();
  }

  const Source* model_;
  const ReadOptions* options_;
};

}  // namespace onnxhl::io::detail
