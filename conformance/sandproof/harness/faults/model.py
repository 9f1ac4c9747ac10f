from sandproof.system.interface import Fault as Fault
