"""The fields of a pod, for telling a misspelt or misplaced one from a real one.

A type lists its fields as `name` or `name:type`. A list has the type of its items, and a field
without a type is not looked into.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

_TYPES = {
    "template": "metadata:metadata spec:pod",
    "metadata": """name generateName namespace labels:texts annotations:texts finalizers uid
        ownerReferences resourceVersion generation creationTimestamp deletionTimestamp
        deletionGracePeriodSeconds managedFields selfLink""",
    "pod": """containers:container initContainers:container ephemeralContainers volumes:volume
        restartPolicy terminationGracePeriodSeconds activeDeadlineSeconds dnsPolicy dnsConfig
        nodeSelector:texts nodeName serviceAccountName serviceAccount schedulerName
        automountServiceAccountToken:flag hostNetwork:flag hostPID:flag hostIPC:flag hostUsers:flag
        shareProcessNamespace:flag securityContext:podSecurity imagePullSecrets:reference hostname
        hostnameOverride subdomain setHostnameAsFQDN:flag affinity:affinity tolerations:toleration
        hostAliases priorityClassName priority preemptionPolicy readinessGates runtimeClassName
        enableServiceLinks:flag overhead topologySpreadConstraints os schedulingGates
        resourceClaims resources:resources workloadRef schedulingGroup""",
    "container": """name image imagePullPolicy command args workingDir ports:port env:variable
        envFrom:variables resources:resources resizePolicy restartPolicy restartPolicyRules
        volumeMounts:mount volumeDevices livenessProbe:probe readinessProbe:probe
        startupProbe:probe lifecycle:lifecycle terminationMessagePath terminationMessagePolicy
        securityContext:containerSecurity stdin:flag stdinOnce:flag tty:flag""",
    "port": "name containerPort hostPort hostIP protocol",
    "variable": "name value valueFrom:valueFrom",
    "valueFrom": """fieldRef:fieldRef resourceFieldRef:resourceFieldRef configMapKeyRef:keyRef
        secretKeyRef:keyRef fileKeyRef""",
    "fieldRef": "apiVersion fieldPath",
    "resourceFieldRef": "containerName resource divisor",
    "keyRef": "name key optional:flag",
    "variables": "prefix configMapRef:optionalReference secretRef:optionalReference",
    "reference": "name",
    "optionalReference": "name optional:flag",
    "resources": "requests limits claims",
    "mount": """name mountPath readOnly:flag recursiveReadOnly subPath subPathExpr
        mountPropagation""",
    "volume": """name hostPath:hostPath emptyDir:emptyDir persistentVolumeClaim:claim
        configMap:configMap secret:secret nfs:nfs projected downwardAPI ephemeral csi image
        awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker
        gcePersistentDisk gitRepo glusterfs iscsi photonPersistentDisk portworxVolume quobyte rbd
        scaleIO storageos vsphereVolume""",
    "hostPath": "path type",
    "emptyDir": "medium sizeLimit",
    "claim": "claimName readOnly:flag",
    "configMap": "name items:item defaultMode:mode optional:flag",
    "secret": "secretName items:item defaultMode:mode optional:flag",
    "item": "key path mode:mode",
    "nfs": "server path readOnly:flag",
    "affinity": "nodeAffinity:rules podAffinity:rules podAntiAffinity:rules",
    "rules": """requiredDuringSchedulingIgnoredDuringExecution
        preferredDuringSchedulingIgnoredDuringExecution""",
    "toleration": "key operator value:text effect tolerationSeconds",
    "probe": """exec httpGet tcpSocket grpc initialDelaySeconds timeoutSeconds periodSeconds
        successThreshold failureThreshold terminationGracePeriodSeconds""",
    "lifecycle": "postStart preStop stopSignal",
    "podSecurity": """runAsUser runAsGroup runAsNonRoot:flag fsGroup fsGroupChangePolicy sysctls
        supplementalGroups supplementalGroupsPolicy seLinuxOptions seLinuxChangePolicy
        seccompProfile appArmorProfile windowsOptions""",
    "containerSecurity": """runAsUser runAsGroup runAsNonRoot:flag privileged:flag capabilities
        allowPrivilegeEscalation:flag readOnlyRootFilesystem:flag procMount seLinuxOptions
        seccompProfile appArmorProfile windowsOptions""",
}

_HOMES = {
    "container": "in a container",
    "pod": "in the pod's `spec`, beside `containers`",
    "resources": "under a container's `resources`",
    "metadata": "under `metadata`",
    "containerSecurity": "under a container's `securityContext`",
    "podSecurity": "under the pod's `securityContext`",
}


@cache
def fields_of(type_name: str) -> Mapping[str, str]:
    return dict(field.partition(":")[::2] for field in _TYPES.get(type_name, "").split())


def home_of(key: str) -> str | None:
    """Where in a pod template a field of this name belongs."""
    if key in ("cpu", "memory") or key.endswith("/gpu"):
        return "under a container's `resources.requests` or `resources.limits`"
    return next((home for name, home in _HOMES.items() if key in fields_of(name)), None)
