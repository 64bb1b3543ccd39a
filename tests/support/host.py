"""An interpreter with packages of its own, for `env=host`."""

import io
import venv
import zipfile

from support.index import wheel


def host_with(lab, **packages):
    """The words that choose it. Each package is given by its version, and its module says that it is the host's."""
    venv.create(lab.root / "host", symlinks=True)
    for name, version in packages.items():
        install_on_host(lab, name, version, {f"{name}.py": "origin = 'host'"})
    return "env=host", f"python={lab.root}/host/bin/python"


def site_of(lab):
    (site,) = lab.root.glob("host/lib/*/site-packages")
    return site


def install_on_host(lab, name, version, files):
    zipfile.ZipFile(io.BytesIO(wheel(name, version, files)[1])).extractall(site_of(lab))


def publish_stack(index):
    """`stack` needs a torch, and a `hub` that needs `wire`. Each module says that it is the index's."""
    needs = {
        "stack": ["hub[fast]<2", "bolt>=1", "torch==1.0", "unused", "gui<2; extra == 'ui'"],
        "hub": ["wire; extra == 'fast'"],
    }
    for name in ("stack", "hub", "wire", "torch", "unused"):
        files = {f"{name}.py": "origin = 'index'"}
        index.add(name, "1.0", files, needs.get(name, ()), uploaded="2023-01-01", extras=("fast", "ui"))
