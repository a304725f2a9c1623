"""The protocols of this package. `design.registry` adds those that need higher layers."""

from moot.protocols.agentverse import agentverse
from moot.protocols.blender import blender
from moot.protocols.chateval import chateval
from moot.protocols.critique import critique
from moot.protocols.debate import debate
from moot.protocols.diverse_debate import diverse_debate
from moot.protocols.dylan import dylan
from moot.protocols.exchange_of_thought import exchange_of_thought
from moot.protocols.mixture_of_agents import mixture_of_agents
from moot.protocols.multi_persona import multi_persona
from moot.protocols.orchestrator import orchestrator
from moot.protocols.oversight import consultancy, oversight_debate
from moot.protocols.pipeline import pipeline
from moot.protocols.reconcile import reconcile
from moot.protocols.role_play import role_play
from moot.protocols.self_revision import self_revision
from moot.protocols.single import cot, direct, long_answer
from moot.protocols.vote import adaptive_vote, gated_vote, vote

CATALOGUE = (
    direct,
    cot,
    long_answer,
    vote,
    adaptive_vote,
    gated_vote,
    self_revision,
    critique,
    debate,
    multi_persona,
    exchange_of_thought,
    chateval,
    agentverse,
    reconcile,
    mixture_of_agents,
    blender,
    dylan,
    diverse_debate,
    oversight_debate,
    consultancy,
    role_play,
    pipeline,
    orchestrator,
)
