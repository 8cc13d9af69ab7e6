#!/usr/bin/env bash
# Turnout's own git calls for a worktree. They run inside the workspace's sandbox.
#
# A command may have written anything into the tree, its .git included. So these calls use the
# store as their git folder, and only plumbing that starts no hook, filter or nested git.
# The store's `base` is the tree that the workspace is known to have; changes are measured from it.
#
# Exit status: 0 done, 10 refused with nothing changed, 11 unsure. Reasons go to stderr.
set -euo pipefail
shopt -s inherit_errexit

operation=$1 origin=$2 tree=$3 store=$4 commit=$5 turn=$6 from=$7 to=$8
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null GIT_LITERAL_PATHSPECS=1

refuse() {
    printf '%s\n' "$@" >&2
    exit 10
}

# Replaces a small file of the store in one step.
note() {
    printf '%s\n' "$2" >"$store/$1.new"
    mv -f "$store/$1.new" "$store/$1"
}

noted() {
    cat "$store/$1" 2>/dev/null || true
}

# From here on, git sees the folder $1 through the store's index $2. Only one call at a time may,
# so a lock file that is still there was left by a crash.
work_in() {
    if [[ ! -v locked ]]; then
        exec {locked}>"$store/lock"
        flock "$locked"
        rm -f "$store"/*.lock
    fi
    export GIT_DIR=$store GIT_WORK_TREE=$1 GIT_INDEX_FILE=$store/$2
    cd "$1"
}

find_head() {
    command -v git >/dev/null || refuse "a worktree needs git, which is not installed"
    [[ -d $origin/.git && ! -L $origin/.git ]] ||
        refuse "a worktree needs a git repository, and the workspace is not a git repository with its own .git folder"
    git --git-dir="$origin/.git" rev-parse --git-dir >/dev/null ||
        refuse "a worktree needs a git repository, and the workspace's .git is not a git repository"
    git --git-dir="$origin/.git" rev-parse --quiet --verify 'HEAD^{commit}' ||
        refuse "a worktree needs a commit to start from, and the workspace has no commit yet"
}

# Empties the tree, and fills it with a fresh clone and the files of `base`.
populate() {
    find "$tree" -type d ! -perm -u=rwx -exec chmod u+rwx {} \;
    find "$tree" -mindepth 1 -delete
    # The workspace may belong to another user, and a clone takes this permission only from a global file.
    git config --file "$store/trust" safe.directory "$origin/.git"
    GIT_CONFIG_GLOBAL=$store/trust git clone --quiet --shared --no-checkout --template= "$origin" "$tree"
    git -C "$tree" reset --quiet "$commit"
    work_in "$tree" index
    rm -f "$store/index"
    git read-tree --reset -u "$(noted base)"
}

create() {
    if [[ ! -e $store/ready ]]; then
        find "$store" -mindepth 1 -delete
        git init --quiet --bare --template= \
            --object-format="$(git --git-dir="$origin/.git" rev-parse --show-object-format)" "$store"
        note objects/info/alternates "$origin/.git/objects"
        mkdir -p "$store/info"
        # Otherwise a .gitattributes could pass text off as binary or as UTF-16, and so keep it from the approver.
        note info/attributes '* !diff !working-tree-encoding'
        note base "$(git --git-dir="$store" rev-parse --verify "$commit^{tree}")"
        populate
        note ready yes
    fi
    printf 'The worktree is ready.'
}

untracked() {
    git ls-files -z --others --exclude-standard
}

# The first repository inside the tree: git would record a pointer to it, and none of its files.
nested_repository() {
    untracked | sed -z -n '/\/$/p' | tr '\0' '\n' | sed -n 1p
}

# Prints the id of a tree with the files as they are now.
snapshot() {
    git diff-files -z --name-only --ignore-submodules --diff-filter=D | git update-index --force-remove -z --stdin
    git diff-files -z --name-only --ignore-submodules | git update-index --add --remove --replace -z --stdin
    untracked | sed -z '/\/$/d' | git update-index --add --replace -z --stdin
    git write-tree
}

# Begins at `base` each time, so that a file which is ignored by now is not carried along.
measure() {
    work_in "$tree" index
    from=$(noted base)
    git read-tree --reset -i "$from"
    to=$(snapshot)
    nested=$(nested_repository)
}

has_changes() {
    measure
    [[ $from == "$to" && -z $nested ]] || echo yes
}

compare() {
    measure
    [[ -z $nested ]] ||
        refuse "$nested is a git repository of its own, whose files a diff cannot carry; remove its .git, or ignore it"
    [[ $from != "$to" ]] || refuse "the worktree has no changes to apply"
    printf '%s\n%s\n' "$from" "$to"
    git -c core.quotePath=false diff-tree -r -p --no-renames --no-ext-diff --no-textconv "$from" "$to"
}

patch_between() {
    git diff-tree -r -p --binary --no-renames --no-ext-diff --no-textconv "$1" "$2"
}

paths_between() {
    git diff-tree -r -z --name-only --no-renames "$@"
}

is_file() {
    local folder=$1

    while [[ $folder == */* ]]; do
        folder=${folder%/*}
        [[ ! -L $folder ]] || return 1
    done
    [[ -L $1 || -f $1 ]]
}

# Prints the id of a tree with the workspace's present version of each file that the diff touches.
# It starts from `from`, since under `text=auto` git keeps a file's CRLF only if the index has it too.
touched_files() {
    rm -f "$GIT_INDEX_FILE"
    git read-tree "$from"
    paths_between "$from" "$to" | while IFS= read -r -d '' path; do
        is_file "$path" || printf '%s\0' "$path"
    done | git update-index --force-remove -z --stdin
    paths_between "$from" "$to" | while IFS= read -r -d '' path; do
        if is_file "$path"; then printf '%s\0' "$path"; fi
    done | git update-index --add --replace -z --stdin
    git write-tree
}

# git does not flush what it writes, and "applied" must outlive a power cut.
flush_touched_files() {
    paths_between "$from" "$to" | while IFS= read -r -d '' path; do
        path=./$path
        if [[ -f $path && ! -L $path ]]; then printf '%s\0' "$path"; fi
        if [[ -d ${path%/*} ]]; then printf '%s\0' "${path%/*}"; fi
    done | sort -z -u | xargs -0 -r sync --
}

restore() {
    local now

    now=$(touched_files)
    [[ $now == "$1" ]] || patch_between "$now" "$1" | git apply --whitespace=nowarn
    flush_touched_files
}

# git checks the whole patch before it writes, but a write can still fail or be interrupted. So both
# versions of the touched files are recorded first.
apply() {
    local before conflict="The changes conflict with the workspace, which was left as it is. They are still in the worktree."

    work_in "$origin" touched
    before=$(touched_files)
    patch_between "$from" "$to" >"$store/patch"
    git apply --whitespace=nowarn --check "$store/patch" || refuse "$conflict"
    git apply --whitespace=nowarn --cached "$store/patch" || refuse "$conflict"
    note attempt "$turn $before $(git write-tree)"
    sync -- "$store/attempt" "$store"
    if ! git apply --whitespace=nowarn "$store/patch"; then
        restore "$before"
        refuse "A file could not be written, so the workspace was put back as it was. The changes are still in the worktree."
    fi
    flush_touched_files
    note base "$to"
}

# Whether the file $2 holds only the start of its version in the tree $1, as a kill during its write leaves it.
is_cut_short() {
    [[ -f $2 && ! -L $2 ]] && git cat-file --filters "$1:$2" >"$store/whole" 2>/dev/null &&
        (($(wc -c <"$2") < $(wc -c <"$store/whole"))) && cmp --silent --bytes="$(wc -c <"$2")" "./$2" "$store/whole"
}

inspect_apply() {
    local attempted before after now strange
    local undone="Applying was interrupted, and the workspace is as it was. The changes are still in the worktree."

    work_in "$origin" touched
    read -r attempted before after <<<"$(noted attempt)"
    [[ $attempted == "$turn" ]] || refuse "$undone"
    now=$(touched_files)
    if [[ $now == "$after" || $(noted base) == "$to" ]]; then
        flush_touched_files
        note base "$to"
        printf 'Applying was interrupted, and the workspace has every change.'
        return
    fi
    # git removes a file before it writes the new one. Anything but old, new, missing or cut short is someone else's.
    strange=$({
        paths_between --diff-filter=d "$before" "$now"
        paths_between --diff-filter=d "$after" "$now"
    } | sort -z | uniq -z -d | while IFS= read -r -d '' path; do
        is_cut_short "$after" "$path" || is_cut_short "$before" "$path" || printf '%s\n' "$path"
    done)
    if [[ -n $strange ]]; then
        printf '%s\n' "Applying was interrupted, and these files have neither the old content nor the new:" "$strange" >&2
        exit 11
    fi
    restore "$before"
    refuse "$undone"
}

discard() {
    note discard "$turn begun"
    populate
    note discard "$turn ended"
}

inspect_discard() {
    case $(noted discard) in
    "$turn begun") discard ;;
    "$turn ended") ;;
    *) refuse "Discarding was interrupted before it changed anything." ;;
    esac
    printf 'Discarding was interrupted, and has been completed.'
}

"$operation"
