"""Borrowed directories of a user who is not root."""

import os

from git_lot.runners.environments.placement import can_overlay


def test_only_what_has_the_users_own_group_is_overlaid(tmp_path, monkeypatch):
    if os.geteuid() == 0:
        os.chown(tmp_path, 1000, 1000)
    owner, group = tmp_path.stat().st_uid, tmp_path.stat().st_gid
    found = []
    for ids in ((owner, group), (owner, group + 1), (owner + 1, group), (0, group + 1)):
        monkeypatch.setattr(os, "geteuid", lambda ids=ids: ids[0])
        monkeypatch.setattr(os, "getegid", lambda ids=ids: ids[1])
        found.append(can_overlay(tmp_path))
    assert found == [True, False, False, True]
