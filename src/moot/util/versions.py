"""How moot's own parts are identified in keys and fingerprints: by a declared version, never by their source.

Raise a part's version when its behaviour changes. Editing, moving or renaming its code changes no key.
"""

from moot.util.hashing import fingerprint

# Release 0.1 hashed these parts' source. Users' folders hold those hashes, so they stand for version 1. Never edit one.
_FIRST_RELEASE = {
    "protocol direct v1": "411c7598ba68f9f2881bd2541213f3c5",
    "protocol cot v1": "bbf533e570efc86f026002e9ba40958a",
    "protocol long-answer v1": "86c2098f3a110cf90c43e7983cb24099",
    "protocol vote v1": "2f764aef0ac63ec2adb5347017be1303",
    "protocol adaptive-vote v1": "9a3f39953c5b55c09afe4e2d214c7a37",
    "protocol gated-vote v1": "a510c51ca3353ab9fc031015e83987f2",
    "protocol self-revision v1": "f5900c40c082db4988e7c4f85c2d01e1",
    "protocol critique v1": "50c217b47913acc71463998fb7f81d9a",
    "protocol debate v1": "d0e8f298968666ca9d858b002c337308",
    "protocol multi-persona v1": "1c48fa740fda2788d6c37774bb2cf72e",
    "protocol exchange-of-thought v1": "4d5502424863d0848d44ef51d5c0740e",
    "protocol chateval v1": "b947ffc04a9f65034c6ff2b47254f761",
    "protocol agentverse v1": "55f81c270d72ad51dda0d2deacc9a9e1",
    "protocol reconcile v1": "eaa1b223a1902d77dfe686cfa0925cca",
    "protocol mixture-of-agents v1": "70bb164388f8df22f57b01a0236638f4",
    "protocol blender v1": "e059fecee11a914b1af20d1f55ca16e6",
    "protocol dylan v1": "44f2823634e1a1a285e8ef6d0657cd9a",
    "protocol diverse-debate v1": "9087310624b06e390722f852eb8c1492",
    "protocol oversight-debate v1": "fc4c80a156f84190f454a16e1cf030fb",
    "protocol consultancy v1": "bf36eceecc33b79be87f3a876686d9de",
    "protocol role-play v1": "d09869a2a0a6e8ad0d289ac5b0bc6c32",
    "protocol pipeline v1": "b876ec72fde5cc2798412d2c13692922",
    "protocol orchestrator v1": "e6ac2e36dc02cbec8ba51dc892f163ee",
    "protocol evidence-board v1": "37b126ba721322289c5a613756db6fdb",
    "protocol external v1": "ac029d1e60a597425b537c8fcc9034e4",
    "protocol routed v1": "9aa8c4099d45c52bae70e538ed9ccaa4",
    "ScriptedModel v1": "0b87d1ef5a671612067a983e594f2a6e",
    "grading v1": "ca5c2f460474b1de9cdd13395f8265aa",
    "sandbox v1": "f79c59f9318ca5ed20078a4b0c87dac4",
}


def version_hash(part: str, version: int) -> str:
    """The hash that stands for one version of a part of moot."""
    return _FIRST_RELEASE.get(f"{part} v{version}") or fingerprint(part, version)


def in_first_release(code_hash: str) -> bool:
    return code_hash in _FIRST_RELEASE.values()
