import hashlib

from coordinator.git import added_secrets, trees


def test_a_secret_in_a_file_of_git_lfs_is_found(project, repository):
    content = "name,key\nada,ghp_" + "a1B2c3D4e5F6" * 3
    name = hashlib.sha256(content.encode()).hexdigest()
    project.write({f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": content})
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {len(content)}\n"
    changes = trees.diff(repository, repository.tip(), project.commit({"users.csv": pointer}))
    assert [it.place for it in added_secrets.find(repository, repository.tip(), changes)] == ["users.csv:2"]
