import sys
from pathlib import Path

from sandproof.generated import files

for name, content in files().items():
    Path(sys.argv[1], name).write_bytes(content)
