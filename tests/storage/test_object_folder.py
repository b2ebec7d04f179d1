from shoal.storage.objects import ObjectFolder


def test_a_folder_of_objects_knows_whether_it_has_files(tmp_path):
    folder = ObjectFolder(f"memory://{tmp_path.name}/out", "create")
    assert not folder.has_files()
    folder.prepare("commit")
    folder.commit("commit", 1, {})
    assert folder.has_files()
