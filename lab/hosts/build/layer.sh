# Sourced by the build scripts that make layers of images.

# Usage: pack_layer TREE FILE. Writes FILE.tar and FILE.sha256. Layers are not compressed, which spares every host.
pack_layer() {
  tar --create --file "$2.tar" --directory "$1" --sort=name --owner=0 --group=0 --numeric-owner .
  sha256sum <"$2.tar" | cut -d' ' -f1 >"$2.sha256"
}
