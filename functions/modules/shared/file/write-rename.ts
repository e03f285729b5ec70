import { sh } from "../../api.ts";

/**
 * The part of a write that decides whether the draft can take the file's place unnoticed. It uses write.ts's variables.
 */

/**
 * Gives the draft all that the file has besides its bytes, as far as the host's tools can. `is_owned` then says that it
 * has the right owner and mode, and `is_copied` that it has the rest. Only `cp` is on every host, and BusyBox's copies
 * no extended attributes. Not every `cp` removes an ACL that the draft inherited from its directory, so where `ls`
 * shows that there is one the copy does not count. A change of owner drops capabilities, as it does setuid.
 */
export const COPY_ATTRIBUTES = sh`kinds=mode,xattr; [ ! -e /sys/fs/selinux/enforce ] || kinds=$kinds,context
  copy_attributes() {
    cp -P --attributes-only --preserve=$kinds -- "$target" "$1" 2>/dev/null && [ ! -L "$1" ] &&
      case $(LC_ALL=C ls -ldn .) in ??????????+*) false ;; esac
  }
  is_owned= is_copied=
  if chown $to_uid:$to_gid "$draft" 2>/dev/null; then
    copy_attributes "$draft" && is_copied=yes
    [ ! -L "$draft" ] || exit
    { [ $to_uid = $uid ] || chown $to_uid "$draft"; } && chmod $to_mode "$draft" && has "$draft" && is_owned=yes
  fi 2>/dev/null
  caps=
  if [ -z "$is_copied" ] && [ $to_uid = $uid ] && [ $((0$mode & 0111)) != 0 ]; then
    caps=$(getcap "$target" 2>/dev/null); caps=\${caps#"$target" }; caps=\${caps#= }
  fi`;

/** A pattern for what `stat -f` calls them. */
export const NETWORK_FILE_SYSTEMS = sh`nfs* | cifs | smb* | fuse* | ceph | *9p* | v9fs`;

/**
 * Sets `renames`, unless a second name, a mount in any namespace, a writer or another machine would stay with the old
 * file, or an attribute would be lost. Names are matched without their directories, which containers see differently,
 * and with a wildcard for what `ls` or the kernel may escape. Whatever cannot be seen counts as sharing.
 *
 * A program or a script that is running is the exception, since it would crash or go on in the middle of other text.
 * One of its readers is ourselves. If the host cannot show whether it has an ACL, the group's bits may be only a mask.
 */
export const CHOOSE_RENAME = sh`like=$name
  case $name in *[!0-9A-Za-z._@+=,:~-]*) like=$(printf %s "$name" | LC_ALL=C tr -c '0-9A-Za-z._@+=,:~-' / | sed 's|//*|.*|g') ;; esac
  count_open() { LC_ALL=C ls -ln /proc/[0-9]*/fd 2>/dev/null | LC_ALL=C grep -c "^l$1.*/$like\$"; }
  is_shared() {
    [ $links = 1 ] && [ -O / ] && [ "$held" != "$target" ] && [ $size = "\${before_size:-$size}" ] || return 0
    case $name in *${"\n"}*) return 0 ;; esac
    case $(stat -f -c %T .) in ${NETWORK_FILE_SYSTEMS}) return 0 ;; esac
    LC_ALL=C grep -qs -e "/$like " /proc/[0-9]*/mountinfo || [ "$(count_open .w)" != 0 ]
  }
  is_running() {
    case $((0$mode & 0111)):$(head -c 4 <"$held" | tr -d '\0\177'):$name in
      *:ELF:*) LC_ALL=C grep -qs -e "/$like\$" /proc/[0-9]*/maps ;;
      [1-9]* | 0:'#!'* | *sh | *.[jw]ar) [ "$(exec 4<&-; count_open r-)" -gt 1 ] ;;
      *) false ;;
    esac
  }
  has_same_flags() { set -- $(lsattr "$target" "$draft" 2>/dev/null | cut -d ' ' -f 1); [ "$1" = "$2" ]; }
  renames=
  if [ -z "$appends" ] && [ -n "$is_owned" ] && [ "$target" = "../$name" ]; then
    if { [ -n "$is_copied" ] && ! is_shared && has_same_flags; } || is_running; then renames=yes; fi
  fi
  if [ -n "$renames" ] && [ -z "$is_copied" ]; then
    if acl=$(getfacl -c -- "$target" 2>/dev/null); then
      printf '%s\n' "$acl" | setfacl --set-file=- "$draft" && chmod $to_mode "$draft" || exit
    elif [ $((0$to_mode >> 3 & 7 & ~0$to_mode)) != 0 ]; then
      die "$path is running, and its ACL cannot be copied without getfacl. Install that, or stop the program first."
    fi
    [ -z "$caps" ] || setcap "$caps" "$draft" || exit
    getfattr -d -m - -e hex -- "$target" 2>/dev/null | while IFS== read -r key value; do
      case $key in '' | '#'* | system.* | security.capability) ;; *) setfattr -n "$key" -v "$value" "$draft" || exit ;; esac
    done || exit
  fi`;
