# PyInstaller's recipe. build.py runs it.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

checkout = Path(SPECPATH).parent
icon = str(checkout / "build" / "roadsight.png")
analysis = Analysis(
    [str(checkout / "app" / "roadsight" / "__main__.py")],
    pathex=[str(checkout / "app")],
    datas=[
        (str(checkout / "models"), "roadsight/models"),
        (str(checkout / "resources"), "roadsight/resources"),
        (str(checkout / "app" / "roadsight" / "store" / "schema.sql"), "roadsight/store"),
        *copy_metadata("roadsight"),
    ],
    hiddenimports=[*collect_submodules("av"), "matplotlib.backends.backend_agg", "PySide6.QtSvg"],
    excludes=["roadsight.training", "torch", "distributed", "tkinter", "huggingface_hub"],
    hooksconfig={"matplotlib": {"backends": ["Agg"]}},
)
# The bundle carries no CUDA libraries, so the GPU providers could never load.
analysis.binaries = [b for b in analysis.binaries if "providers_cuda" not in b[0] and "providers_tensorrt" not in b[0]]
modules = PYZ(analysis.pure)
# Windows and macOS need one program with a console for the commands, and one without for the window.
names = {"roadsight": True} | ({} if sys.platform == "linux" else {"Roadsight Window": False})
programs = [
    EXE(modules, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon)
    for name, console in names.items()
]
folder = COLLECT(*programs[::-1], analysis.binaries, analysis.datas, name="roadsight")
if sys.platform == "darwin":
    BUNDLE(folder, name="Roadsight.app", icon=icon, info_plist={"LSBackgroundOnly": False})
