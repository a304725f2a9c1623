from moot.protocols.protocol import describe as describe
