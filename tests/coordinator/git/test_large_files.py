import os
import shutil

import pytest

LFS = shutil.which("git-lfs")


@pytest.mark.long
@pytest.mark.skipif(not LFS, reason="git-lfs is not installed")
def test_the_objects_of_git_lfs_reach_the_remote_with_their_commits(project, land):
    os.symlink(LFS, project.bin / "git-lfs")
    project.sh("""git lfs install --skip-repo; git config -f .lfsconfig lfs.locksverify false
        echo '*.png filter=lfs -text' > .gitattributes; git add -A; git commit -qm Track
        git init -q --bare -b main "$OUT/remote.git"; git remote add origin "file://$OUT/remote.git"
        git push -q origin main""")
    project.add("Add the logo")
    land("echo picture > logo.png", "--remote origin")
    project.sh('git clone -q -b jetpack/work "file://$OUT/remote.git" "$OUT/theirs"')
    assert (project.written("theirs/logo.png"), project.git("status", "--porcelain")) == ("picture", "")
