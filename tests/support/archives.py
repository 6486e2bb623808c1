"""The archives of what releases stored."""

import tarfile


def unpacked(archive, folder, wanted=lambda name: True):
    with tarfile.open(archive) as tar:
        # Debian 12's Python has no filters, and later ones warn unless one is chosen.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder, [each for each in tar if wanted(each.name)])
    return folder
